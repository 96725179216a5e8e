"""Pydantic's classes and their instances. Pydantic is used only if the application imported it."""

import sys
from collections.abc import Mapping
from typing import Any, Protocol


class Model(Protocol):
    def model_dump(self) -> dict[str, Any]: ...


# Values by name.
Fields = Mapping[str, object] | Model


def is_model_class(value: object) -> bool:
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and isinstance(value, type(pydantic.BaseModel))


def is_model(value: object) -> bool:
    return is_model_class(type(value))


def dump(model: Any) -> Any:
    """As plain JSON values."""
    return model.model_dump(mode="json", by_alias=True)


def as_dict(values: Any) -> dict[str, object]:
    """Of a mapping or a model."""
    return dict(dump(values) if is_model(values) else values)


def schema_of(model_class: Any) -> Any:
    return model_class.model_json_schema()


def inlined_schema_of(model_class: Any) -> Any:
    """With no `$ref`, so that it can be part of another schema."""
    whole = schema_of(model_class)
    definitions = {f"#/$defs/{name}": each for name, each in whole.pop("$defs", {}).items()}

    def inline(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [inline(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        inlined = {key: inline(value, within) for key, value in node.items()}
        if "oneOf" in node and "discriminator" in node:  # it points at the definitions
            del inlined["discriminator"]
        if not isinstance(target := node.get("$ref"), str) or target not in definitions:
            return inlined
        if target in within:
            name = target.rpartition("/")[2]
            raise TypeError(f"{name} holds itself, which a tool's parameters cannot")
        del inlined["$ref"]
        return {**inline(definitions[target], (*within, target)), **inlined}

    return inline(whole, ())


def validate(model_class: Any, text: str, place: str) -> Any:
    """Reads JSON text. Raises ValueError, which names each wrong field from that place."""
    try:
        return model_class.model_validate_json(text)
    except sys.modules["pydantic"].ValidationError as error:
        faults = [
            f"{'.'.join(map(str, (place, *fault['loc'])))}: {fault['msg']}"
            for fault in error.errors()
        ]
        raise ValueError("; ".join(faults)) from error
