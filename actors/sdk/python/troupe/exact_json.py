"""JSON in which every number keeps its digits."""

import json
from decimal import Decimal
from typing import Any, Self

from .pydantic_models import dump, is_model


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


def json_text(value: object) -> str:
    """Compact. A `Decimal` is written as a number."""
    if isinstance(value, LongFloat) or (isinstance(value, Decimal) and value.is_finite()):
        return str(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{_key_text(k)}:{json_text(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(json_text, value)) + "]"
    if is_model(value):
        return json_text(dump(value))
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
