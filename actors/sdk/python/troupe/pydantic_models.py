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
