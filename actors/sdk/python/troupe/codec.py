"""Typed values to msgpack and back. A class's annotations are its table."""

import dataclasses
import functools
import types
import typing
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar, cast, dataclass_transform

import msgpack

from .errors import ProtocolError
from .exact_json import json_text, json_value

VERSION = 1
# The oldest revision of it in which a broker knows every field that this package sends.
REVISION = 2
MESSAGE_BYTES_MAX = 32 << 20

# It travels as JSON text.
Json = Annotated[Any, "json"]


def always(empty: object) -> Any:
    """The default of a field that is sent even when it is empty."""
    if isinstance(empty, list):
        return dataclasses.field(default_factory=list, metadata={"always": True})
    return dataclasses.field(default=empty, metadata={"always": True})


def many() -> Any:
    return dataclasses.field(default_factory=list)


@dataclass_transform(kw_only_default=True)
class Shape:
    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(kw_only=True)(cls)


class Variables(Shape):
    """The names of those that a private worker was started with."""

    set: list[str] = many()
    empty: list[str] = many()


class Message(Shape):
    type: ClassVar[str]
    id: int = 0
    run: str | None = None
    lease: int = 0
    variables: Variables | None = None

    def __init_subclass__(cls, type: str) -> None:
        super().__init_subclass__()
        cls.type = type
        MESSAGES[type] = cls


class Event(Shape):
    """One of a type that is newer than this package is of this class itself."""

    seq: int
    run_seq: int
    time: int
    run: str
    type: str = ""
    agent: str | None = None
    activation: str | None = None
    pid: int = 0
    turn: int = 0
    lease: int = 0
    report: int = 0
    origin: int = 0

    def __init_subclass__(cls, type: str) -> None:
        cls.__annotations__ = {"type": str, **cls.__annotations__}
        cls.type = type
        super().__init_subclass__()
        EVENTS[type] = cls


MESSAGES: dict[str, type[Message]] = {}
EVENTS: dict[str, type[Event]] = {}
S = TypeVar("S", bound=Shape)


class Slot(NamedTuple):
    attribute: str
    hint: Any  # with no `| None`, and for a list that of its items
    is_list: bool
    is_always_sent: bool
    empty: object


@functools.cache
def _slots_of(cls: Any) -> dict[str, Slot]:
    """By their names on the wire."""
    hints = typing.get_type_hints(cls, include_extras=True)
    slots = {}
    for field in dataclasses.fields(cls):
        hint = hints[field.name]
        is_list = typing.get_origin(hint) is list
        if is_list or typing.get_origin(hint) in (types.UnionType, typing.Union):
            hint = typing.get_args(hint)[0]
        # A newer broker may have more words for a choice.
        hint = str if typing.get_origin(hint) is Literal else Json if hint == Json else hint
        empty = field.default if field.default_factory is dataclasses.MISSING else []
        is_always_sent = (
            empty is dataclasses.MISSING or "always" in field.metadata or field.name == "type"
        )
        slots[field.name.rstrip("_")] = Slot(field.name, hint, is_list, is_always_sent, empty)
    return slots


def _read_value(hint: Any, value: Any, name: str, printed: bool) -> Any:
    if hint is Json and (printed or isinstance(value, str)):
        try:
            return value if printed else json_value(value)
        except ValueError:
            return value
    if type(value) is hint:
        return value
    if hint is float and (type(value) is int or isinstance(value, float)):
        return float(value)
    if isinstance(value, dict) and isinstance(hint, type) and issubclass(hint, Shape):
        return read(hint, value, printed=printed)
    raise ProtocolError(f"the field {name} cannot be {value!r:.60}")


def read(cls: type[S], fields: Mapping[str, Any], *, printed: bool = False) -> S:
    """In what the program has `printed`, a JSON field is a value and not its text."""
    slots = _slots_of(cast(Any, cls))
    values, unknown = {}, {}
    for name, value in fields.items():
        if (slot := slots.get(name)) is None:
            unknown[name] = value
        elif value is None:
            continue
        elif not slot.is_list:
            is_exact = type(value) is slot.hint
            values[slot.attribute] = (
                value if is_exact else _read_value(slot.hint, value, name, printed)
            )
        elif isinstance(value, list):
            values[slot.attribute] = [_read_value(slot.hint, item, name, printed) for item in value]
        else:
            raise ProtocolError(f"the field {name} cannot be {value!r:.60}")
    try:
        shape = cls(**values)
    except TypeError as error:
        raise ProtocolError(f"{cls.__name__} lacks a field: {error}") from None
    # A pipeline from a newer troupe must reach the broker whole.
    if unknown and not printed:
        vars(shape)["_unknown"] = unknown
    return shape


def write(shape: Shape) -> dict[str, Any]:
    values = vars(shape)
    fields = {}
    slots = _slots_of(cast(Any, type(shape)))
    for name, (attribute, hint, is_list, is_always_sent, empty) in slots.items():
        value = values[attribute]
        if not is_always_sent and value == empty:
            continue
        if hint is Json and value is not None:
            value = json_text(value)
        elif is_list and issubclass(hint, Shape):
            value = [write(item) for item in value]
        fields[name] = write(value) if isinstance(value, Shape) else value
    return {**fields, **values["_unknown"]} if "_unknown" in values else fields


def _pack(fields: Mapping[str, object]) -> bytes:
    try:
        packed: bytes = msgpack.packb(fields)
    except UnicodeEncodeError as error:
        raise ProtocolError(f"text must be valid Unicode: {error.reason}") from None
    # The broker would hang up, and the request be repeated for ever.
    if len(packed) > MESSAGE_BYTES_MAX:
        raise ProtocolError(f"a message may have at most {MESSAGE_BYTES_MAX >> 20} MiB")
    return packed


def _unpack(packed: bytes) -> dict[str, Any]:
    try:
        fields = msgpack.unpackb(packed)
    except ValueError as error:
        raise ProtocolError(f"this is not msgpack: {error!r}") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("type"), str):
        raise ProtocolError("this is not a map with a type")
    return fields


def pack_message(message: Message) -> bytes:
    return _pack({"v": VERSION, "type": message.type, **write(message)})


def unpack_message(packed: bytes) -> Message:
    fields = _unpack(packed)
    if (version := fields.pop("v", None)) != VERSION:
        raise ProtocolError(f"the broker speaks protocol version {version}, not {VERSION}")
    return read(MESSAGES.get(fields.pop("type"), Message), fields)


def pack_event(event: Event) -> bytes:
    return _pack(write(event))


def unpack_event(packed: bytes) -> Event:
    fields = _unpack(packed)
    return read(EVENTS.get(fields["type"], Event), fields)
