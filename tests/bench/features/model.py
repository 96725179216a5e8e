"""A Chat Completions server that streams prepared replies, and never parses a request."""

import contextlib
import json
import re
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PIECE_CHARACTERS = 16
MODEL = re.compile(rb'"model": ?"([\w-]+)"')


@dataclass
class Call:
    tool: str
    arguments: dict[str, object]


Reply = str | list[Call]


def pieces(text: str) -> list[str]:
    return [text[at : at + PIECE_CHARACTERS] for at in range(0, len(text), PIECE_CHARACTERS)]


def deltas(reply: Reply, number: int) -> Iterator[dict[str, object]]:
    if isinstance(reply, str):
        yield from ({"content": piece} for piece in pieces(reply))
        return
    for index, call in enumerate(reply):
        start = {"id": f"call_{number}_{index}", "type": "function"}
        yield {"tool_calls": [{"index": index, **start, "function": {"name": call.tool}}]}
        for piece in pieces(json.dumps(call.arguments, ensure_ascii=False)):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def render(reply: Reply, number: int) -> bytes:
    """All of the stream but its usage, which depends on the request."""
    finish = "stop" if isinstance(reply, str) else "tool_calls"
    choices = [{"index": 0, "delta": d, "finish_reason": None} for d in deltas(reply, number)]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    return b"".join(event({"id": f"c{number}", "choices": [choice]}) for choice in choices)


def event(chunk: dict[str, object]) -> bytes:
    return b"data: %b\n\n" % json.dumps(chunk, ensure_ascii=False).encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        usage = {"prompt_tokens": len(request) // 4, "completion_tokens": 100}
        body = self.server.answer(request) + event({"choices": [], "usage": usage})
        body += b"data: [DONE]\n\n"
        head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: %d\r\n\r\n"
        self.wfile.write(head % len(body) + body)


class Model(ThreadingHTTPServer):
    """Each model's name has a queue of replies."""

    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.queues: dict[str, deque[bytes]] = {}
        self.summary = render("Notes on the work so far.", 0)
        self.last_request = b""

    def load(self, replies: dict[str, list[bytes]]) -> None:
        self.queues = {name: deque(own) for name, own in replies.items()}

    def answer(self, request: bytes) -> bytes:
        queue = self.queues[MODEL.search(request)[1].decode()]
        # Only a summary's call offers no tools to an agent whose next reply calls one.
        if b'"tool_calls"' in queue[0] and b'"tools"' not in request:
            return self.summary
        self.last_request = request
        return queue.popleft()

    def check_all_used(self) -> None:
        unused = {name: len(queue) for name, queue in self.queues.items() if queue}
        assert not unused, f"replies were never asked for: {unused}"


@contextlib.contextmanager
def model_server() -> Iterator[Model]:
    with Model() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()
