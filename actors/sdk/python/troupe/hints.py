"""Type hints as JSON Schemas, and JSON as values of those types."""

import dataclasses
import enum
import inspect
import json
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Annotated, Any, Literal

from .exact_json import json_text
from .pydantic_models import inlined_schema_of, is_model_class, validate

SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


@dataclasses.dataclass(frozen=True)
class Form:
    """`read` takes a JSON value and where it was found, and raises ValueError for a wrong one."""

    schema: dict[str, Any]
    read: Callable[[Any, str], Any]


def _wrong(place: str, wanted: str, value: object) -> ValueError:
    return ValueError(f"{place} must be {wanted}, not {json.dumps(value):.80}")


def _scalar(kind: type) -> Form:
    def read(value: Any, place: str) -> Any:
        if type(value) is kind or (kind is float and isinstance(value, float)):
            return value
        if kind is float and type(value) is int:
            return float(value)
        if kind is int and isinstance(value, float) and value.is_integer():
            digits = Decimal(repr(value))
            if digits == int(digits):
                return int(digits)
        raise _wrong(place, f"of type {SCALARS[kind]}", value)

    return Form({"type": SCALARS[kind]}, read)


def _read_decimal(value: Any, place: str) -> Decimal:
    if type(value) is int or isinstance(value, float):
        return Decimal(repr(value))
    raise _wrong(place, "of type number", value)


def _choice(meanings: Sequence[tuple[Any, Any]]) -> Form:
    words = [word for word, _ in meanings]

    def read(value: Any, place: str) -> Any:
        for word, meaning in meanings:
            if type(word) is type(value) and word == value:
                return meaning
        raise _wrong(place, f"one of {json.dumps(words)}", value)

    kinds = {SCALARS[type(word)] for word in words}
    return Form({"type": kinds.pop(), "enum": words} if len(kinds) == 1 else {"enum": words}, read)


def _union(forms: Sequence[Form]) -> Form:
    def read(value: Any, place: str) -> Any:
        faults = []
        for form in forms:
            try:
                return form.read(value, place)
            except ValueError as fault:
                faults.append(str(fault))
        raise ValueError("; or ".join(faults))

    return Form({"anyOf": [form.schema for form in forms]}, read)


def _array(item: Form) -> Form:
    def read(value: Any, place: str) -> Any:
        if not isinstance(value, list):
            raise _wrong(place, "an array", value)
        return [item.read(each, f"{place}[{index}]") for index, each in enumerate(value)]

    return Form({"type": "array", "items": item.schema}, read)


def _mapping(item: Form) -> Form:
    def read(value: Any, place: str) -> Any:
        if not isinstance(value, dict):
            raise _wrong(place, "an object", value)
        return {key: item.read(each, f"{place}.{key}") for key, each in value.items()}

    return Form({"type": "object", "additionalProperties": item.schema}, read)


def _record(forms: Mapping[str, Form], required: Sequence[str], make: Callable[..., Any]) -> Form:
    def read(value: Any, place: str) -> Any:
        if not isinstance(value, dict):
            raise _wrong(place, "an object", value)
        if missing := [name for name in required if name not in value]:
            raise ValueError(f"{place}.{missing[0]} is missing")
        if unknown := [name for name in value if name not in forms]:
            raise ValueError(f"{place}.{unknown[0]} is not one of {', '.join(forms) or 'nothing'}")
        return make(**{name: forms[name].read(value[name], f"{place}.{name}") for name in value})

    properties = {name: form.schema for name, form in forms.items()}
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return Form({**schema, "additionalProperties": False}, read)


def _is_required(hint: Any, otherwise: bool) -> bool:
    """A TypedDict's own `__required_keys__` overlooks the marks in hints that were strings."""
    origin = typing.get_origin(hint)
    if origin is Annotated:
        return _is_required(typing.get_args(hint)[0], otherwise)
    return origin is typing.Required or (otherwise and origin is not typing.NotRequired)


def form_of_parameters(
    function: Callable[..., Any], make: Callable[..., Any] = dict, within: tuple[Any, ...] = ()
) -> Form:
    hints = typing.get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if name not in hints or not is_named:
            raise TypeError(
                f"{function.__name__}: {name} must be a named parameter with a type hint"
            )
    required = [name for name, given in parameters.items() if given.default is given.empty]
    return _record({name: form_of(hints[name], within) for name in parameters}, required, make)


def form_of(hint: Any, within: tuple[Any, ...] = ()) -> Form:
    """Raises TypeError for a type that JSON cannot hold."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint in within:
        raise TypeError(f"{hint.__name__} holds itself, which a tool's parameters cannot")
    if origin is Annotated:
        form = form_of(arguments[0], within)
        notes = " ".join(note for note in arguments[1:] if isinstance(note, str))
        return Form({**form.schema, "description": notes}, form.read) if notes else form
    if origin in (typing.Required, typing.NotRequired):
        return form_of(arguments[0], within)
    if origin in (Any, object):
        return Form({}, lambda value, _: value)
    if origin in SCALARS:
        return _scalar(origin)
    if origin is Decimal:
        return Form({"type": "number"}, _read_decimal)
    if origin is Literal:
        return _choice([(word, word) for word in arguments])
    if origin in (types.UnionType, typing.Union):
        return _union([form_of(argument, within) for argument in arguments])
    if origin in (list, Sequence):
        return _array(form_of(arguments[0] if arguments else Any, within))
    if origin in (dict, Mapping) and arguments[:1] in ((), (str,)):
        return _mapping(form_of(arguments[1] if arguments else Any, within))
    if isinstance(hint, enum.EnumType):
        members: list[Any] = list(hint)
        return _choice([(member.value, member) for member in members])
    if is_model_class(hint):
        return Form(inlined_schema_of(hint), lambda value, at: validate(hint, json_text(value), at))
    if typing.is_typeddict(hint):
        hints = typing.get_type_hints(hint, include_extras=True)
        forms = {name: form_of(each, (*within, hint)) for name, each in hints.items()}
        required = [key for key in hints if _is_required(hints[key], key in hint.__required_keys__)]
        return _record(forms, required, dict)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return form_of_parameters(hint, hint, (*within, hint))
    raise TypeError(f"a tool's parameter cannot be of type {hint!r}")
