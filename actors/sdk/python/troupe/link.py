"""Requests to the broker, each repeated until it is answered.

One thread owns the sockets. So any thread may ask, and heartbeats go on while the caller is busy.
"""

import contextlib
import dataclasses
import logging
import math
import os
import socket
import threading
from collections import deque
from collections.abc import Container
from concurrent.futures import Future
from typing import TypeVar

import zmq

from . import clock, messages
from .codec import REVISION, Message, pack_message, unpack_message
from .errors import ProtocolError, TroupeError, Unreachable, error_of, with_remedy
from .subscriptions import Inbox, Subscriptions
from .uplink import Socket, Uplink
from .waiting import Waiter

TICK_MS = 100
RESEND_S = 5.0
BROKER_RETRY_S = 1.0
PING_INTERVAL_S = 5.0
PING_TIMEOUT_S = 10.0
WELCOME_TIMEOUT_S = 15.0
LOCAL_WELCOME_TIMEOUT_S = 60.0

M = TypeVar("M", bound=Message)


def expect(kind: type[M], answer: Message) -> M:
    if not isinstance(answer, kind):
        raise ProtocolError(f"the broker answered with {answer!r:.200}")
    return answer


class Bell:
    """Wakes a thread that polls it."""

    def __init__(self) -> None:
        self._heard, self._rung = socket.socketpair(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)

    def fileno(self) -> int:
        return self._heard.fileno()

    def ring(self) -> None:
        with contextlib.suppress(OSError):
            self._rung.send(b".")

    def silence(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._heard.recv(4096)

    def close(self) -> None:
        self._rung.close()
        self._heard.close()


@dataclasses.dataclass
class _Request:
    packed: bytes
    answer: Future[Message]
    resend_at: float = math.inf  # once it has been sent
    is_wanted: bool = True


class Listener:
    """What a worker adds to a link. These are called on the link's thread, and must not block."""

    def on_message(self, message: Message) -> None:
        """One that answers no request."""

    def on_tick(self) -> None:
        """About ten times a second."""

    def on_failure(self, error: TroupeError) -> None:
        """The link has ended."""


class LinkThread:
    """Serves the links that were made with it, until all of them have ended."""

    def __init__(self) -> None:
        self.links: list[Link] = []
        self.bell = Bell()

    def start(self, *, start_broker: bool) -> None:
        """Without `start_broker`, a local one is started once it is needed, from the thread."""
        try:
            for link in self.links:
                if start_broker:
                    link.uplink.ensure_broker()
                link._connect()
        except BaseException:
            self.release()
            raise
        threading.Thread(target=self._run, name="troupe-link", daemon=True).start()

    def release(self) -> None:
        for link in self.links:
            link._release()
        self.bell.close()

    def _run(self) -> None:
        while self.links:
            poller = zmq.Poller()
            poller.register(self.bell.fileno(), zmq.POLLIN)
            for link in self.links:
                for source in link._sockets():
                    poller.register(source, zmq.POLLIN)
            needs_ticks = any(link._listener or link._requests for link in self.links)
            ready = dict(poller.poll(TICK_MS if needs_ticks else None))
            if self.bell.fileno() in ready:
                self.bell.silence()
            self.links = [link for link in self.links if link._step(ready)]
        self.release()


class Link:
    """With a listener it waits for its first broker without limit, and keeps a local one going."""

    def __init__(
        self, uplink: Uplink, waiter: Waiter, thread: LinkThread, listener: Listener | None = None
    ) -> None:
        self.uplink, self.waiter = uplink, waiter
        self.keeps_broker = listener is not None
        self._listener = listener
        self._lock = threading.Lock()
        self._requests: dict[int, _Request] = {}
        self._unsent: deque[_Request] = deque()
        self._notices: deque[bytes] = deque()
        self._last_id = 0
        self._retry_at = 0.0
        self._unanswered_pings: set[int] = set()
        self._opened_at = self._tended_at = self._pinged_at = clock.now()
        self._welcomed = False
        self._failure: TroupeError | None = None
        self._released: Future[None] = Future()
        self._pid = os.getpid()
        self._bell = thread.bell
        self._subscriptions = Subscriptions(uplink)
        self._socket = uplink.socket(zmq.DEALER)
        self._key_refusals: Socket | None = None
        if uplink.is_remote:
            self._key_refusals = self._socket.get_monitor_socket(
                zmq.EVENT_HANDSHAKE_FAILED_AUTH, f"inproc://troupe-{uplink.id}"
            )
        thread.links.append(self)

    async def close(self) -> None:
        self._fail(TroupeError("the client is closed"))
        self._bell.ring()
        await self.waiter.until_done(self._released)

    def is_inherited(self) -> bool:
        """Whether it came through a fork, which leaves its thread behind."""
        return os.getpid() != self._pid

    def check(self) -> None:
        """Raises if the link has ended."""
        if self.is_inherited():
            raise TroupeError("a forked child needs a client of its own")
        if self._failure:
            raise self._failure

    def request(self, message: Message) -> Future[Message]:
        self.check()  # first, since the lock may have been held at a fork
        answer: Future[Message] = Future()
        with self._lock:
            self.check()
            message.id = self._last_id = self._last_id + 1
            self._requests[message.id] = request = _Request(pack_message(message), answer)
            self._unsent.append(request)
        self._bell.ring()
        return answer

    def forget(self, message: Message) -> None:
        """Stops repeating a request."""
        with self._lock:
            if request := self._requests.pop(message.id, None):
                request.is_wanted = False

    async def answer_to(self, message: Message, timeout: float | None = None) -> Message:
        try:
            answer = self.request(message)
            await self.waiter.until_done(
                answer, None if timeout is None else min(timeout, threading.TIMEOUT_MAX)
            )
            return answer.result(0)
        finally:
            self.forget(message)

    async def ask(self, message: Message, kind: type[M], timeout: float | None = None) -> M:
        return expect(kind, await self.answer_to(message, timeout))

    def subscribe(self, inbox: Inbox) -> None:
        self._subscriptions.add(inbox)
        self._bell.ring()

    def unsubscribe(self, inbox: Inbox) -> None:
        self._subscriptions.remove(inbox)
        self._bell.ring()

    def notify(self, message: Message) -> None:
        """Sends it once, ahead of any later request."""
        self._notices.append(pack_message(message))
        self._bell.ring()

    def _fail(self, error: TroupeError) -> None:
        with self._lock:
            self._failure = self._failure or error
        self._abandon_requests(error)

    def _abandon_requests(self, error: TroupeError) -> None:
        with self._lock:
            requests, self._requests = self._requests, {}
            self._unsent.clear()
        for request in requests.values():
            request.answer.set_exception(error)

    def _connect(self) -> None:
        self._opened_at = clock.now()
        self.uplink.connect(self._socket)

    def _release(self) -> None:
        if self._key_refusals is not None:
            self._socket.disable_monitor()
            self._key_refusals.close(0)
        self._socket.close()
        self._subscriptions.close()
        self.uplink.close()
        self._released.set_result(None)

    def _sockets(self) -> list[Socket]:
        sockets = (self._socket, self._key_refusals, self._subscriptions.socket)
        return [each for each in sockets if each is not None]

    def _step(self, ready: Container[object]) -> bool:
        """False once the link has ended, and has been released."""
        try:
            if not self._failure:
                self._serve(ready)
                return True
        except Exception as cause:
            error = cause if isinstance(cause, TroupeError) else TroupeError(repr(cause))
            self._fail(error)
            if self._listener:
                self._listener.on_failure(error)
        self._release()
        return False

    def _serve(self, ready: Container[object]) -> None:
        if self._key_refusals in ready:
            raise Unreachable(
                f"the broker refused the key {self.uplink.key_path}: it is unknown there, "
                "or has been revoked"
            )
        self._subscriptions.apply_changes()
        if self._subscriptions.socket in ready:
            self._subscriptions.receive()
        if self._socket in ready:
            with contextlib.suppress(zmq.Again):
                while True:
                    self._take(unpack_message(self._socket.recv(zmq.NOBLOCK)))
        if (now := clock.now()) - self._tended_at >= TICK_MS / 1000:
            self._tended_at = now
            self._tend(now - self._opened_at)
            self._queue_again(now)
        self._send(now)

    def _tend(self, open_for: float) -> None:
        if self._listener:
            self._listener.on_tick()
        if not (self.keeps_broker if self._listener else self._requests):
            return
        self.uplink.check_home()
        if self.uplink.is_remote:
            self._check_connections()
        try:
            if open_for >= self._retry_at:
                self.uplink.ensure_broker()
        except TroupeError as error:
            self._retry_at = open_for + BROKER_RETRY_S
            self._on_trouble(error)
        patience = WELCOME_TIMEOUT_S if self.uplink.is_remote else LOCAL_WELCOME_TIMEOUT_S
        if not self._welcomed and not self._listener and open_for > patience:
            raise Unreachable(
                f"no broker answers at {self.uplink.broker}; check that one listens there, "
                "and that the key was made for it"
                if self.uplink.is_remote
                else f"the broker does not answer; see {self.uplink.home}/troupe.log"
            )

    def _check_connections(self) -> None:
        """A frozen broker's connections stay open, and take messages meant for its standby.

        ZeroMQ sends to its connections in rotation, so one ping for each address reaches them all.
        """
        wait_s = PING_TIMEOUT_S if self._unanswered_pings else PING_INTERVAL_S
        if clock.now() - self._pinged_at < wait_s:
            return
        self._pinged_at = clock.now()
        if self._unanswered_pings:
            self._unanswered_pings.clear()
            self.uplink.reconnect(self._socket)
            return
        for _ in self.uplink.addresses:
            with self._lock:
                ping_id = self._last_id = self._last_id + 1
            with contextlib.suppress(zmq.Again):
                self._socket.send(pack_message(messages.Ping(id=ping_id)), zmq.NOBLOCK)
                self._unanswered_pings.add(ping_id)

    def _on_trouble(self, error: TroupeError) -> None:
        """A worker's report must reach the next broker, but a client's caller should know."""
        if self._listener:
            logging.getLogger("troupe").warning("%s", error)
        else:
            self._abandon_requests(error)

    def _check_revision(self, welcome: messages.Welcome) -> None:
        """An older broker would ignore the fields that it does not know."""
        if welcome.revision < REVISION:
            raise ProtocolError(
                f"the broker at {self.uplink.broker} is from an earlier version of troupe; "
                "upgrade it first"
                if self.uplink.is_remote
                else "the running broker is from an earlier version of troupe; end it with "
                "`troupe stop`, which pauses its runs, and then resume them"
            )

    def _take(self, message: Message) -> None:
        if message.id in self._unanswered_pings:
            self._unanswered_pings.remove(message.id)
            return
        if isinstance(message, messages.Broken):
            self._on_trouble(Unreachable(with_remedy(message.error, message.cause)))
            return
        if isinstance(message, messages.Welcome):
            self._check_revision(message)
            self._welcomed = True
            self._queue_again(math.inf)
            self._subscriptions.note_connection()
        with self._lock:
            if request := self._requests.pop(message.id, None):
                request.is_wanted = False
        if request and isinstance(message, messages.Refused):
            request.answer.set_exception(error_of(message.code, message.error, message.cause))
        elif request:
            request.answer.set_result(message)
        elif self._listener and not message.id:
            self._listener.on_message(message)

    def _queue_again(self, now: float) -> None:
        """The requests that have gone unanswered for too long by that time."""
        with self._lock:
            for request in self._requests.values():
                if request.resend_at < now:
                    request.resend_at = math.inf
                    self._unsent.append(request)

    def _send(self, now: float) -> None:
        with self._lock:
            while self._notices:
                # With no connection it is dropped, and the next one brings a `welcome`.
                with contextlib.suppress(zmq.Again):
                    self._socket.send(self._notices.popleft(), zmq.NOBLOCK)
            while self._unsent:
                request = self._unsent[0]
                if request.is_wanted:
                    if not self._welcomed:
                        return
                    try:
                        self._socket.send(request.packed, zmq.NOBLOCK)
                    except zmq.Again:  # no connection, or a full one: the next tick tries again
                        return
                    request.resend_at = now + RESEND_S
                self._unsent.popleft()
