"""The listening socket, the script, the log and the bill."""

import contextlib
import errno
import itertools
import json
import socket
import ssl
import subprocess
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Self

from . import rules
from .billing import (
    Cache,
    Prefix,
    Prices,
    count_tokens,
    fit_to_cap,
    prefixes_of,
    tokens_after_truncation,
)
from .connection import Connection
from .exchange import WAIT_SECONDS, Answer, HttpError, Refusal, Reply, Request, Usage

Entry = str | Reply | HttpError
Script = Iterable[Entry] | Callable[[Request], Entry]

BACKLOG = 4096


class ModelServer:
    def __init__(
        self,
        script: Script = lambda request: f"Reply {request.number}.",
        *,
        key: str | None = "sk-made-up-for-tests",
        prices: Prices | None = None,
        context_tokens: int | None = None,
        cache_tokens_min: int = 1024,
        tls: bool = False,
        host: str = "127.0.0.1",
        port: int = 0,
    ) -> None:
        self.script = script
        self.key = key
        self.prices = prices or Prices()
        self.context_tokens = context_tokens
        self.silent_window: int | None = None
        self.root, self.query = "/v1", ""  # before and after each API's own path
        self.key_header: str | None = None  # that must hold the bare key, in place of the API's own
        self.vendor_fields: set[str] = set()  # that the body may have, beyond the API's own
        self.requests: list[Request] = []
        self.refusals: list[Refusal] = []
        self.bill = 0
        self.active = 0
        self.peak_concurrency = 0
        self.ca_file: Path | None = None

        self._cache = Cache(cache_tokens_min)
        self._states = rules.StateRegistry()
        self._changed = threading.Condition()
        self._connections: dict[socket.socket, threading.Thread] = {}
        self._resources = contextlib.ExitStack()
        self._tls = self._make_certificate() if tls else None
        self._listener = socket.create_server((host, port), backlog=BACKLOG)
        self.port: int = self._listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}/v1"
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Cuts every connection, held and stalled ones too."""
        _shut(self._listener)
        self._acceptor.join()
        self._listener.close()
        with self._changed:
            connections = dict(self._connections)
            for sock in connections:
                _shut(sock)
        for thread in connections.values():
            thread.join()
        self._resources.close()

    @property
    def script(self) -> Script:
        return self._script

    @script.setter
    def script(self, script: Script) -> None:
        self._script = script if callable(script) else iter(script)

    def wait_until(self, condition: Callable[[], object], timeout: float = WAIT_SECONDS) -> None:
        """The condition is tried whenever a request arrives or ends."""
        with self._changed:
            if not self._changed.wait_for(condition, timeout):
                raise AssertionError(
                    f"gave up after {len(self.requests)} requests; refusals: {self.refusals}"
                )

    def wait_for_requests(self, count: int, timeout: float = WAIT_SECONDS) -> list[Request]:
        self.wait_until(lambda: len(self.requests) >= count, timeout)
        return self.requests[:count]

    def admit(self, api: ModuleType | None, request: Request) -> Answer | HttpError:
        """Logs, judges and bills a request, which is active until `release`."""
        with self._changed:
            request.number = len(self.requests) + 1
            try:
                if not api:
                    raise Refusal("path", "Unknown request URL.", 404, "unknown_url")
                outcome = self._decide(api, request)
            except Refusal as refusal:
                self.refusals.append(refusal)
                outcome = HttpError(refusal.status, refusal.message, refusal.code)
            if isinstance(outcome, HttpError):
                request.status = outcome.status
            self.requests.append(request)
            self.active += 1
            self.peak_concurrency = max(self.peak_concurrency, self.active)
            self._changed.notify_all()
            return outcome

    def release(self) -> None:
        with self._changed:
            self.active -= 1
            self._changed.notify_all()

    def _decide(self, api: ModuleType, request: Request) -> Answer | HttpError:
        if self.key_header and request.headers.get(self.key_header) != self.key:
            raise Refusal("key", f"The header {self.key_header} has no valid key.", 401)
        api.check_headers(request.headers, None if self.key_header else self.key)
        request.vendor_fields = self.vendor_fields
        try:
            request.body = json.loads(request.raw.decode())
            request.model = request.body.get("model", "")
            api.read(request)
            rules.check_request(request)
            prefixes = prefixes_of(request)
            self._states.check(request, prefixes)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Refusal("malformed", f"The body has the wrong shape: {error!r}") from error
        if self.context_tokens is not None and prefixes[-1].tokens > self.context_tokens:
            raise api.overflow(prefixes[-1].tokens, self.context_tokens)
        entry = self._next_entry(request)
        if isinstance(entry, HttpError):
            return entry
        return self._answer(api, request, prefixes, entry)

    def _next_entry(self, request: Request) -> Reply | HttpError:
        try:
            entry = self._script(request) if callable(self._script) else next(self._script, None)
        except Exception as error:
            raise Refusal("script", traceback.format_exc()) from error
        if not isinstance(entry, Entry):
            raise Refusal("script", f"The script has no reply for request {request.number}.")
        return Reply(entry) if isinstance(entry, str) else entry

    def _answer(
        self, api: ModuleType, request: Request, prefixes: list[Prefix], wanted: Reply
    ) -> Answer:
        reply, output_tokens = fit_to_cap(wanted, request.max_tokens or 0)
        reply.calls = [
            replace(call, id=call.id or f"call_{request.number}_{index}")
            for index, call in enumerate(reply.calls, 1)
        ]
        read, written = self._cache.use(prefixes, needs_marks=request.api == "anthropic")
        reasoning_tokens = count_tokens(reply.reasoning or "")
        input_tokens = prefixes[-1].tokens
        if self.silent_window:
            input_tokens, read = tokens_after_truncation(prefixes, self.silent_window), 0
            request.was_truncated = input_tokens < prefixes[-1].tokens
        request.usage = Usage(input_tokens, output_tokens, read, written, reasoning_tokens)
        request.cost = self.prices.cost(request.usage)
        self.bill += request.cost

        answer = Answer(request, reply, None)
        if reply.reasoning is not None and (bound_to := api.state_binding(answer)) is not None:
            answer.state = self._states.issue(request, prefixes[-1], reply, bound_to)
        return answer

    def _make_certificate(self) -> ssl.SSLContext:
        folder = Path(self._resources.enter_context(tempfile.TemporaryDirectory()))
        self.ca_file = folder / "certificate.pem"
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
            " -subj /CN=model-server -addext subjectAltName=IP:127.0.0.1,DNS:localhost"
            " -keyout key.pem -out certificate.pem"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.ca_file, folder / "key.pem")
        return context

    def _accept(self) -> None:
        for number in itertools.count(1):
            try:
                sock, _ = self._listener.accept()
            except OSError as error:
                if error.errno == errno.EINVAL:  # close() has shut the listener
                    return
                raise
            thread = threading.Thread(target=self._serve, args=(sock, number), daemon=True)
            with self._changed:
                self._connections[sock] = thread
            thread.start()

    def _serve(self, sock: socket.socket, number: int) -> None:
        try:
            # A client may die, or distrust the certificate, at any point.
            with contextlib.suppress(OSError):
                if self._tls:
                    # Wrapping takes a socket over, and close() still needs one to shut.
                    with self._tls.wrap_socket(sock.dup(), server_side=True) as secured:
                        Connection(secured, self, number)
                else:
                    Connection(sock, self, number)
        finally:
            with self._changed:
                del self._connections[sock]
                sock.close()


def _shut(sock: socket.socket) -> None:
    with contextlib.suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)
