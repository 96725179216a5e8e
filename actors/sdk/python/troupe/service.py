"""Functions as `external` participants."""

import asyncio
import contextlib
import dataclasses
import enum
import functools
import inspect
import logging
import os
import queue
import re
import signal
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

from . import clock, messages, shapes
from .attachments import File, download
from .codec import Message
from .errors import Refused, TroupeError
from .exact_json import json_text
from .link import Link, LinkThread, Listener, expect
from .uplink import StrPath, Uplink
from .waiting import BlockingWaiter, finish

REPLY_BYTES_MAX = 4 << 20
ERROR_CHARACTERS_MAX = 4096
SECRET_CHARACTERS_MIN = 8
HEARTBEATS_PER_TIMEOUT = 6
FAREWELL_S = 1.0
JOIN_PATIENCE_S = 3.0
# Anything else fails only one call, even if it is no Exception, like asyncio.CancelledError.
ENDS_THE_PROGRAM = (KeyboardInterrupt, SystemExit)

log = logging.getLogger("troupe")
R = TypeVar("R")
Reply = TypeVar("Reply", covariant=True)


class Halted(Exception):
    """Raise it to let go of a turn whose `halted` is set."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Turn:
    """What a function is asked. `text` is the last of `messages`, the conversation so far.
    `files` has the images and PDFs that are attached to those messages.

    `halted` is set when the reply is no longer wanted. Nothing else can stop a function.
    Raise `Halted` then: whatever is returned, unless it is empty, is taken for the whole reply.
    """

    text: str
    messages: Sequence[shapes.ResultMessage] = ()
    files: Sequence[File] = ()
    agent: str = ""
    instructions: str | None = None
    run: str = ""
    workspace: str = "."
    halted: threading.Event = dataclasses.field(default_factory=threading.Event)


class Participant(Generic[Reply]):
    """A function with a service's name. It can still be called."""

    def __init__(self, name: str, function: Callable[[Turn], Reply]) -> None:
        functools.update_wrapper(self, function)
        self.name, self._function = name, function

    def __call__(self, turn: Turn) -> Reply:
        return self._function(turn)


def participant(name: str) -> Callable[[Callable[[Turn], R]], Participant[R]]:
    """Makes a function serve `external: NAME`. A reply that is not text is passed on as JSON."""
    return lambda function: Participant(name, function)


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _plain(dataclasses.asdict(value))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.value if isinstance(value, enum.Enum) else value


async def _awaited(pending: Awaitable[object]) -> object:
    return await pending


def text_of(returned: object) -> str:
    """Of what a function returned, async or not."""
    if inspect.isawaitable(returned):
        returned = asyncio.run(_awaited(returned))
    if returned is None:
        return ""
    return returned if isinstance(returned, str) else json_text(_plain(returned))


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _fit_to_send(text: str, secret_env: Sequence[str]) -> str:
    for name in secret_env:
        if len(secret := os.environ.get(name, "")) >= SECRET_CHARACTERS_MIN:
            text = text.replace(secret, f"[redacted {name}]")
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def _seconds(variable: str, usual: int) -> int:
    text = os.environ.get(variable, str(usual))
    if not text.isdecimal() or not int(text):
        raise TroupeError(f"{variable} must be a whole number of seconds")
    return int(text)


@dataclasses.dataclass
class _Lease:
    order: messages.Assign
    halted: threading.Event = dataclasses.field(default_factory=threading.Event)
    deadline: float | None = None  # while the function runs in time
    ending: Future[Message] | None = None

    def is_named_by(self, message: Message) -> bool:
        return (message.run, message.lease) == (self.order.run, self.order.lease)


class Service(Listener):
    """A worker that is its own one actor. It takes one lease at a time, for any function."""

    def __init__(
        self,
        *participants: Participant[object],
        broker: str | None = None,
        key: StrPath | None = None,
        name: str | None = None,
        tags: Sequence[str] = (),
    ) -> None:
        self._functions = {function.name: function for function in participants}
        if not participants or len(self._functions) < len(participants):
            raise ValueError("give one participant or more, each with a name of its own")
        host = socket.gethostname()[:64]
        self._name = name or f"{host}-{os.getpid()}"
        self._offer = shapes.Offer(
            workspace_id=f"{host}:{os.getcwd()}", services=list(self._functions), tags=list(tags)
        )
        self._broker_timeout_s = _seconds("TROUPE_BROKER_TIMEOUT_S", 30)
        self._timeout_s = _seconds("TROUPE_WORKER_TIMEOUT_S", 45)
        # None asks `serve` to return.
        self._orders: queue.SimpleQueue[messages.Assign | TroupeError | None] = queue.SimpleQueue()
        # Over the lease and the heartbeats, which both threads touch.
        self._lock = threading.RLock()
        self._lease: _Lease | None = None
        self._farewell: Future[Message] | None = None  # once it is dismissed
        self._slots_offered = 1
        self._is_busy = self._is_stopping = self._has_warned = False
        self._heard_at = self._beat_at = clock.now()
        self._joined = threading.Event()
        uplink, self._thread = Uplink(broker, key), LinkThread()
        self._link = Link(uplink, BlockingWaiter(), self._thread, self)

    def stop(self) -> None:
        """Has `serve` return after the turn in hand. For any thread, or a signal handler."""
        self._is_stopping = True
        self._orders.put(None)

    def serve(self) -> None:
        """Calls the functions on this thread, until `stop` or `troupe stop`."""
        self._thread.start(start_broker=True)
        try:
            while (order := self._orders.get()) and not self._is_stopping:
                if isinstance(order, TroupeError):
                    raise order
                try:
                    self._take(_Lease(order))
                except Refused as refusal:
                    log.warning("the broker refused a report on run %s: %s", order.run, refusal)
        finally:
            self._is_stopping = True
            with contextlib.suppress(TroupeError, TimeoutError):
                (self._farewell or self._link.request(messages.Farewell())).result(FAREWELL_S)
            finish(self._link.close())

    def _report(self, lease: _Lease, report: messages.Report) -> Future[Message]:
        report.run, report.lease = lease.order.run, lease.order.lease
        return self._link.request(report)

    def _take(self, lease: _Lease) -> None:
        with self._lock:
            self._lease = lease
        turn = self._read_turn(lease)
        may_run = turn and isinstance(
            self._report(lease, messages.Report(intent=True)).result(), messages.Proceed
        )
        end = self._call(lease, turn) if turn and may_run else None
        with self._lock:
            lease.deadline, self._is_busy = None, False
            if not self._slots_offered:
                self._beat()
            lease.ending = lease.ending or self._report(
                lease, messages.Report(finish=end, release=end is None)
            )
            # A reply that outlasted its broker is worth starting another for.
            self._link.keeps_broker = True
            patience = self._broker_timeout_s if self._farewell else None
        with contextlib.suppress(TimeoutError):
            lease.ending.result(patience)

    def _read_turn(self, lease: _Lease) -> Turn | None:
        order = lease.order
        entries, more = list(order.page.entries), order.page.more
        while more:
            request = messages.Fetch(run=order.run, lease=order.lease, from_=len(entries))
            answer = self._link.request(request).result()
            if isinstance(answer, messages.Halt):
                return None
            page = expect(messages.Page, answer)
            entries += page.entries
            more = page.more
        said = [
            shapes.ResultMessage(
                role="assistant" if entry.agent else "user",
                agent=entry.agent,
                text=entry.text,
                attachments=entry.attachments,
            )
            for entry in entries
            if entry.text is not None
        ]
        files = [
            finish(download(self._link, order, each))
            for entry in entries
            for each in entry.attachments
        ]
        if not all(files):
            return None
        return Turn(
            text=said[-1].text,
            messages=said,
            files=[file for file in files if file],
            agent=order.agent.name,
            instructions=order.agent.instructions,
            run=order.run or "",
            workspace=order.workspace,
            halted=lease.halted,
        )

    def _call(self, lease: _Lease, turn: Turn) -> shapes.TurnEnd | None:
        """None if the function let go."""
        order = lease.order
        assert order.agent.external
        with self._lock:
            lease.deadline, self._is_busy = clock.now() + order.agent.timeout_ms / 1000, True
        try:
            text = text_of(self._functions[order.agent.external.service](turn))
        except ENDS_THE_PROGRAM:
            raise
        except BaseException as error:
            if isinstance(error, Halted) and lease.halted.is_set():
                return None
            log.exception("%s failed in run %s", turn.agent, turn.run)
            cause = _fit_to_send(describe(error), order.secret_env)[:ERROR_CHARACTERS_MAX]
            return shapes.TurnEnd(finish="error", text="", error=cause)
        if lease.halted.is_set() and not text.strip():
            return None
        text = _fit_to_send(text, order.secret_env)
        # It has had its effects, so `cut_short` keeps it from simply being called again.
        if len(text.encode()) > REPLY_BYTES_MAX:
            cause = f"its reply is larger than {REPLY_BYTES_MAX >> 20} MiB"
            return shapes.TurnEnd(finish="error", text="", error=cause, cut_short=True)

        return shapes.TurnEnd(finish="done", text=text)

    def _beat(self) -> None:
        if self._farewell:
            return
        # While busy it offers no slot, since the broker may have taken the lease to be over.
        self._slots_offered = 0 if self._is_busy or self._is_stopping else 1
        self._beat_at = clock.now() + self._broker_timeout_s / HEARTBEATS_PER_TIMEOUT
        heartbeat = messages.Heartbeat(
            name=self._name,
            pid=os.getpid(),
            slots=self._slots_offered,
            timeout_ms=self._timeout_s * 1000,
            fleet=self._offer,
        )
        self._link.notify(heartbeat)

    def on_message(self, message: Message) -> None:
        with self._lock:
            lease = self._lease if self._lease and self._lease.is_named_by(message) else None
            if isinstance(message, messages.Welcome):
                self._beat()
            elif isinstance(message, messages.Ok):
                self._heard_at, self._has_warned = clock.now(), False
                self._joined.set()
            elif isinstance(message, messages.Assign) and not lease:
                self._orders.put(message)
            elif isinstance(message, messages.Halt) and lease:
                lease.halted.set()
                self._beat()
            elif isinstance(message, messages.Dismiss):
                # At once, or a function that is still running would keep the broker from stopping.
                self._farewell = self._farewell or self._link.request(messages.Farewell())
                self._link.keeps_broker = False
                self._halt()
                self.stop()
            elif isinstance(message, messages.Refused):
                raise Refused(f"the broker refused this service: {message.error}")

    def _halt(self) -> None:
        if self._lease:
            self._lease.halted.set()

    def on_tick(self) -> None:
        now = clock.now()
        with self._lock:
            if self._farewell:
                return
            if now >= self._beat_at:
                self._beat()
            patience = self._broker_timeout_s if self._joined.is_set() else JOIN_PATIENCE_S
            if now - self._heard_at > patience and not self._has_warned:
                log.warning("no broker answers at %s; waiting", self._link.uplink.broker or "local")
                self._has_warned = True
                self._halt()
            lease = self._lease
            if lease and lease.deadline and now >= lease.deadline:
                cause = f"it timed out after {lease.order.agent.timeout_ms / 1000:g} s"
                end = shapes.TurnEnd(
                    finish="error", text="", error=f"{cause}; raise timeout_s", cut_short=True
                )
                lease.deadline = None
                self._halt()
                self._beat()
                lease.ending = self._report(lease, messages.Report(finish=end))

    def on_failure(self, error: TroupeError) -> None:
        self._halt()
        self._orders.put(error)


def serve(
    *participants: Participant[object],
    broker: str | None = None,
    key: StrPath | None = None,
    name: str | None = None,
    tags: Sequence[str] = (),
) -> None:
    """Serves until `troupe stop`, or SIGTERM, which lets the turn in hand finish."""
    service = Service(*participants, broker=broker, key=key, name=name, tags=tags)
    if threading.current_thread() is not threading.main_thread():
        return service.serve()

    def on_sigterm(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        service.stop()

    usual = signal.signal(signal.SIGTERM, on_sigterm)
    try:
        service.serve()
    finally:
        signal.signal(signal.SIGTERM, usual)


@contextlib.contextmanager
def serving(
    *participants: Participant[object],
    broker: str | None = None,
    key: StrPath | None = None,
    name: str | None = None,
    tags: Sequence[str] = (),
) -> Iterator[None]:
    """Serves on another thread during the block, which begins once the broker knows of it."""
    service = Service(*participants, broker=broker, key=key, name=name, tags=tags)
    ended: Future[None] = Future()

    def run() -> None:
        try:
            service.serve()
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=run, name="troupe-service", daemon=True).start()
    try:
        while not service._joined.wait(0.05):
            if ended.done():
                ended.result()
                raise TroupeError("the broker is stopping")
        yield
    finally:
        service.stop()
        service._halt()
    ended.result()
