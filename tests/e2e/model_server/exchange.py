"""Requests and replies, in a form that belongs to no one API."""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]

WAIT_SECONDS = 60.0
PIECE_CHARACTERS = 16


@dataclass
class Call:
    name: str
    arguments: Json | str = "{}"  # always JSON text once the Call exists
    id: str = ""  # the server makes one up

    def __post_init__(self) -> None:
        if not isinstance(self.arguments, str):
            self.arguments = json.dumps(self.arguments, ensure_ascii=False)


class State(NamedTuple):
    """Opaque reasoning state, and the part beside it that must not change either."""

    token: str
    bound_to: str = ""


class Media(NamedTuple):
    """An image or a PDF."""

    type: str
    content: bytes
    size: tuple[int, int]  # in pixels; of a page, for a PDF
    detail: str


@dataclass
class Message:
    role: str  # user, assistant or tool
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    call_id: str | None = None  # of the call that a tool message answers
    is_error: bool = False  # only Anthropic's results say
    states: list[State] = field(default_factory=list, compare=False)
    cache_mark: bool = field(default=False, compare=False)
    reasoning: str | None = field(default=None, compare=False)  # chat's reasoning_content
    phases: list[str | None] = field(default_factory=list, compare=False)  # of Responses messages
    media: list[Media] = field(default_factory=list)


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Json


class Usage(NamedTuple):
    input: int = 0  # includes both kinds of cached tokens
    output: int = 0  # includes reasoning
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0


@dataclass
class Request:
    api: str  # openai-chat, openai-responses or anthropic
    headers: dict[str, str]  # the names in lower case
    raw: bytes = field(repr=False)
    connection: int  # from 1
    arrived: float  # time.monotonic()
    number: int = 0  # from 1
    body: Json = field(default_factory=dict, repr=False)
    model: str = ""
    system: str = ""
    messages: list[Message] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    schema: Json | None = None
    max_tokens: int | None = None
    preamble_cache_mark: bool = False  # on the tools or the system text
    vendor_fields: set[str] = field(default_factory=set)
    status: int = 200
    usage: Usage = field(default_factory=Usage)
    cost: int = 0  # nano-dollars
    was_truncated: bool = False  # to fit the silent window
    hung_up: bool = False  # the client was seen to leave before the reply was over


class Gate:
    """Holds every reply that names it, until it is opened. It then stays open."""

    def __init__(self) -> None:
        self.arrivals = 0
        self.opened = threading.Event()
        self._changed = threading.Condition()

    def open(self) -> None:
        self.opened.set()

    def arrive(self) -> None:
        with self._changed:
            self.arrivals += 1
            self._changed.notify_all()

    def wait_for_arrivals(self, count: int = 1, timeout: float = WAIT_SECONDS) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self.arrivals >= count, timeout):
                raise AssertionError(f"{self.arrivals} of {count} replies reached the gate")


@dataclass
class Reply:
    text: str = ""
    calls: Sequence[Call] = ()
    reasoning: str | None = None
    stop: str | None = None
    usage: bool = True
    fault: Literal["drop", "end", "error", "stall", "pings"] | None = None
    gate: Gate | None = None
    after: int | None = None
    commentary: str | None = None  # only Responses has it; the text is then marked as final
    error: "HttpError | None" = None  # what the fault "error" reports

    def __post_init__(self) -> None:
        if self.fault not in (None, "drop", "end", "error", "stall", "pings"):
            raise ValueError(f"there is no fault called {self.fault!r}")
        if self.after is None and self.fault in ("end", "error", "pings"):
            self.after = 0


@dataclass
class HttpError:
    status: int
    message: str = "The server could not answer."
    code: str | None = None  # OpenAI's error code or Anthropic's error type
    headers: Mapping[str, str] = field(default_factory=dict)
    body: str | None = None
    gate: Gate | None = None


@dataclass
class Refusal(Exception):
    rule: str
    message: str
    status: int = 400
    code: str | None = None


class Event(NamedTuple):
    name: str | None
    data: Json | str
    characters: int = 0  # of text or arguments


@dataclass
class Answer:
    """A Reply that has been fitted to the output cap, given its ids and billed."""

    request: Request
    reply: Reply
    state: State | None
    _offset: int = 0

    def pieces(self, text: str) -> Iterator[str]:
        """Splits the next text or arguments, with one split falling exactly at `after`."""
        while text:
            to_fault = (self.reply.after or 0) - self._offset
            size = to_fault if 0 < to_fault < PIECE_CHARACTERS else PIECE_CHARACTERS
            piece, text = text[:size], text[size:]
            self._offset += len(piece)
            yield piece
