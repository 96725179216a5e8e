"""JSON in which every number keeps its digits."""

import dataclasses
import enum
import json
import os
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Self

from .pydantic_models import dump, is_model, is_model_class, schema_of


class LongFloat(float):
    """A number with more digits than a float holds. It prints, and is sent on, with all of them."""

    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number._text = str(text)
        return number

    def __repr__(self) -> str:
        return self._text


def _read_float(text: str) -> float:
    nearest = float(text)
    try:
        is_exact = Decimal(repr(nearest)) == Decimal(text)
    except ArithmeticError:  # the exponent is beyond even a Decimal
        is_exact = False
    return nearest if is_exact else LongFloat(text)


def _read_int(text: str) -> int | float:
    try:
        return int(text)
    except ValueError:  # Python limits the digits of an int that it reads
        return LongFloat(text)


def json_value(text: str | bytes) -> Any:
    return json.loads(text, parse_float=_read_float, parse_int=_read_int)


def _key_text(key: object) -> str:
    """By the `json` module's own rules for keys that are not strings."""
    return json.dumps({key: 0}, ensure_ascii=False)[1 : -len(": 0}")]


def plain(value: Any) -> object:
    """What stands for an object that JSON has no type for."""
    if is_model_class(value):
        return schema_of(value)
    if is_model(value):
        return dump(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"JSON cannot hold {value!r}")


def json_text(value: object) -> str:
    """Compact. A `Decimal` is written as a number."""
    if isinstance(value, LongFloat) or (isinstance(value, Decimal) and value.is_finite()):
        return str(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{_key_text(k)}:{json_text(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(json_text, value)) + "]"
    if value is None or isinstance(value, str | int | float):
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    return json_text(plain(value))
