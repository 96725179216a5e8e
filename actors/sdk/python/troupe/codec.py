"""Typed values to msgpack and back. A class's annotations are its table."""

import dataclasses
import types
import typing
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar, dataclass_transform

import msgpack

from .errors import ProtocolError
from .exact_json import json_text, json_value

VERSION = 1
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
    hint: Any  # with no `| None`
    is_required: bool
    is_always_sent: bool
    empty: object


_SLOTS: dict[type, dict[str, Slot]] = {}


def slots_of(cls: Any) -> dict[str, Slot]:
    """By their names on the wire."""
    if cls in _SLOTS:
        return _SLOTS[cls]
    hints = typing.get_type_hints(cls, include_extras=True)
    slots = {}
    for field in dataclasses.fields(cls):
        hint = hints[field.name]
        if typing.get_origin(hint) in (types.UnionType, typing.Union):
            hint = typing.get_args(hint)[0]
        empty = field.default if field.default_factory is dataclasses.MISSING else []
        is_required = empty is dataclasses.MISSING
        is_always_sent = is_required or "always" in field.metadata or field.name == "type"
        slots[field.name.rstrip("_")] = Slot(field.name, hint, is_required, is_always_sent, empty)
    return _SLOTS.setdefault(cls, slots)


def _read_value(hint: Any, value: Any, name: str) -> Any:
    origin = typing.get_origin(hint)
    if origin is list and isinstance(value, list):
        return [_read_value(typing.get_args(hint)[0], item, name) for item in value]
    if origin is Annotated and isinstance(value, str):
        try:
            return json_value(value)
        except ValueError:
            return value
    # A newer broker may have more words for a choice.
    if type(value) is (str if origin is Literal else hint):
        return value
    if hint is float and type(value) is int:
        return float(value)
    if origin is None and issubclass(hint, Shape) and isinstance(value, dict):
        return read(hint, value)
    raise ProtocolError(f"the field {name} cannot be {value!r:.60}")


def read(cls: type[S], fields: Mapping[str, Any]) -> S:
    slots = slots_of(cls)
    values = {}
    for name, slot in slots.items():
        if fields.get(name) is not None:
            values[slot.attribute] = _read_value(slot.hint, fields[name], name)
        elif slot.is_required:
            raise ProtocolError(f"{cls.__name__} lacks the field {name}")
    shape = cls(**values)
    # A pipeline from a newer troupe must reach the broker whole.
    if unknown := {name: value for name, value in fields.items() if name not in slots}:
        vars(shape)["_unknown"] = unknown
    return shape


def _write_value(value: object) -> object:
    if isinstance(value, list):
        return [_write_value(item) for item in value]
    return write(value) if isinstance(value, Shape) else value


def write(shape: Shape) -> dict[str, object]:
    fields: dict[str, object] = {}
    for name, slot in slots_of(shape.__class__).items():
        value = getattr(shape, slot.attribute)
        if slot.is_always_sent or value != slot.empty:
            is_json = slot.hint == Json and value is not None
            fields[name] = json_text(value) if is_json else _write_value(value)
    return {**fields, **vars(shape).get("_unknown", {})}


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
