"""Pipelines are read by `troupe load`, afresh for each run, so that none is ever out of date."""

import contextlib
import dataclasses
import json
import os
import queue
import re
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

import msgpack

from . import program
from .errors import InvalidPipeline, TroupeError

STDIN = "/dev/stdin"
# A load can block for good, as on a pipe that nobody writes to.
CLOSE_PATIENCE_S = 5.0
# The fields of a `definition` or a `refused`. They stay plain, since they are only passed on.
Loaded = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Source:
    """A file; or with `text`, a document whose paths start from `directory`."""

    file: str
    text: str | None = None
    directory: str | None = None

    def request(self, **options: object) -> str:
        fields = {**vars(self), "directory": self.directory or os.getcwd(), **options}
        return (
            json.dumps({name: value for name, value in fields.items() if value is not None}) + "\n"
        )


def accepted(answer: Loaded) -> Loaded:
    if answer["type"] == "refused":
        raise InvalidPipeline(re.sub(rf"^{STDIN}(:\d+)?: ", "", answer["error"]))
    return answer


class LoadProcess:
    def __init__(self, env: Mapping[str, str]) -> None:
        self.env, self.process = env, program.start(["load"], env)

    def load(self, request: str) -> Loaded:
        assert self.process.stdin and self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(request.encode())
            self.process.stdin.flush()
        unpacker = msgpack.Unpacker()
        while (answer := next(unpacker, None)) is None:
            if not (part := os.read(self.process.stdout.fileno(), 1 << 16)):
                raise program.failure_of(self.process)
            unpacker.feed(part)
        return dict(answer)

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


class Loader:
    """Keeps one process going. Equal requests share a load if they are made before it begins."""

    def __init__(self, environment: Callable[[], Mapping[str, str]]) -> None:
        self._environment = environment
        self._lock = threading.Lock()
        self._waiting: dict[str, Future[Loaded]] = {}
        self._order: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._is_closed = False
        self._thread = threading.Thread(target=self._serve, name="troupe-loader", daemon=True)
        self._thread.start()

    def load(self, request: str) -> Future[Loaded]:
        with self._lock:
            if self._is_closed:
                raise TroupeError("the client is closed")
            if request not in self._waiting:
                self._waiting[request] = Future()
                self._order.put(request)
            return self._waiting[request]

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._order.put(None)
        self._thread.join(CLOSE_PATIENCE_S)

    def _serve(self) -> None:
        running = None
        while request := self._order.get():
            with self._lock:
                answer = self._waiting.pop(request)
            try:
                env = self._environment()
                if running and (running.env != env or running.process.poll() is not None):
                    running.close()
                    running = None
                running = running or LoadProcess(env)
                answer.set_result(running.load(request))
            except Exception as error:
                answer.set_exception(error)
        if running:
            running.close()
