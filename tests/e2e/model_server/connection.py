"""One HTTP connection: reads requests, and plays each answer with its gate and its fault."""

import json
import select
import time
from collections.abc import Iterable, Iterator
from http.server import BaseHTTPRequestHandler
from types import ModuleType
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from . import api_anthropic, api_chat, api_responses
from .exchange import Answer, Event, Gate, HttpError, Request

if TYPE_CHECKING:
    from .server import ModelServer

APIS = {
    "/v1/chat/completions": api_chat,
    "/v1/responses": api_responses,
    "/v1/messages": api_anthropic,
}
WATCH_SECONDS = 0.05  # between pings, and between looks at a held reply's client
LAST_CHUNK = b"0\r\n\r\n"
STREAM_HEADERS = {
    "Content-Type": "text/event-stream; charset=utf-8",
    "Transfer-Encoding": "chunked",
}


def _head(status: int, headers: dict[str, str]) -> bytes:
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} {'OK' if status == 200 else 'Error'}\r\n{lines}\r\n".encode()


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


def _encode(events: Iterable[Event]) -> bytes:
    chunks = []
    for name, data, _ in events:
        text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
        heading = f"event: {name}\n" if name else ""
        chunks.append(_chunk(f"{heading}data: {text}\n\n".encode()))
    return b"".join(chunks)


class Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, sock: Any, owner: "ModelServer", number: int) -> None:
        self.owner = owner
        self.number = number
        super().__init__(sock, ("127.0.0.1", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        """The owner keeps the log."""

    def do_GET(self) -> None:
        """Ollama's list of the models that are loaded."""
        window = self.owner.silent_window
        names = {f"{request.model}:latest" for request in self.owner.requests}
        listing = {"models": [{"name": name, "context_length": window} for name in names]}
        body = json.dumps(listing).encode() if window and self.path == "/api/ps" else b""
        self.wfile.write(_head(200 if body else 404, {"Content-Length": str(len(body))}) + body)

    def do_POST(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        raw = self.rfile.read(size)
        if len(raw) < size:
            raise ConnectionError("the client died while sending")
        api = self._find_api()
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(api.NAME if api else "", headers, raw, self.number, time.monotonic())
        outcome = self.owner.admit(api, request)
        try:
            if isinstance(outcome, HttpError):
                ending = self._begin_error(api or api_chat, outcome)
            else:
                ending = self._begin_answer(api or api_chat, outcome)
        except OSError:
            request.hung_up = True
            raise
        finally:
            # Before the client can know: its next request must not seem to overlap this one.
            self.owner.release()
        self.wfile.write(ending)

    def _find_api(self):
        url, root = urlsplit(self.path), self.owner.root
        if url.query != self.owner.query or not url.path.startswith(root):
            return None
        return APIS.get("/v1" + url.path.removeprefix(root))

    def _begin_error(self, api: ModuleType, error: HttpError) -> bytes:
        self._pass(error.gate)
        body = (json.dumps(api.error_body(error)) if error.body is None else error.body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        return _head(error.status, {**headers, **error.headers}) + body

    def _begin_answer(self, api: ModuleType, answer: Answer) -> bytes:
        """Sends all but the ending, which it returns."""
        reply = answer.reply
        events = api.opening_events(answer)
        if reply.after is not None:
            self.wfile.write(_head(200, STREAM_HEADERS))
            self._stream(events, reply.after)
        self._pass(reply.gate)
        if reply.fault == "drop":
            self.close_connection = True
            return b""
        if reply.fault in ("stall", "pings"):
            self._hold(Gate(), _chunk(api.PING) if reply.fault == "pings" else b"")
        if reply.fault == "end":
            return LAST_CHUNK
        if reply.fault == "error":
            return _encode(api.error_events(answer)) + LAST_CHUNK
        if reply.after is None:
            self.wfile.write(_head(200, STREAM_HEADERS))
        self._stream(events, None)
        return _encode(api.closing_events(answer)) + LAST_CHUNK

    def _stream(self, events: Iterator[Event], characters_max: int | None) -> None:
        characters = 0
        for event in events:
            self.wfile.write(_encode([event]))
            characters += event.characters
            if characters_max is not None and characters >= characters_max:
                return

    def _pass(self, gate: Gate | None) -> None:
        if gate:
            gate.arrive()
            self._hold(gate, b"")

    def _hold(self, gate: Gate, ping: bytes) -> None:
        client = select.poll()
        client.register(self.connection, select.POLLRDHUP)
        while True:
            is_open = gate.opened.wait(WATCH_SECONDS)
            if client.poll(0):
                raise ConnectionError("the client hung up")
            if is_open:
                return
            self.wfile.write(ping)
