"""Replies as instances of the application's own classes."""

from typing import TypeVar, cast

from .conversation import Outcome
from .exact_json import json_value
from .hints import form_of
from .pydantic_models import is_model_class, validate
from .shapes import Result

T = TypeVar("T")


def parse(kind: type[T], reply: Result | Outcome | str) -> T:
    """A run's output, a turn's reply or JSON text, as a Pydantic class or a type that tools take.

    Raises ValueError if there is no reply, or it does not fit.
    """
    if isinstance(reply, Result):
        if reply.output is None:
            raise ValueError(f"run {reply.id} has no output: {reply.error or reply.status}")
        reply = reply.output
    elif isinstance(reply, Outcome):
        reply = reply.text
    if is_model_class(kind):
        return cast(T, validate(kind, reply, "reply"))
    return cast(T, form_of(kind).read(json_value(reply), "reply"))
