"""Requests to the broker, each repeated until it is answered.

One thread owns the socket. So any thread may ask, and heartbeats go on while the caller is busy.
"""

import contextlib
import dataclasses
import logging
import socket
import threading
from collections import deque
from concurrent.futures import Future
from typing import TypeVar

import zmq

from . import clock, messages
from .codec import Message, pack_message, unpack_message
from .errors import ProtocolError, TroupeError, Unreachable, error_of, with_remedy
from .uplink import Uplink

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
    due: float = 0.0


class Listener:
    """What a worker adds to a link. These are called on the link's thread, and must not block."""

    def on_message(self, message: Message) -> None:
        """One that answers no request."""

    def on_tick(self) -> None:
        """About ten times a second."""

    def on_failure(self, error: TroupeError) -> None:
        """The link has ended."""


class Link:
    """With a listener it waits for its first broker without limit, and keeps a local one going."""

    def __init__(self, uplink: Uplink, listener: Listener | None = None) -> None:
        self.uplink = uplink
        self.keeps_broker = listener is not None
        self._listener = listener
        self._lock = threading.Lock()
        self._requests: dict[int, _Request] = {}
        self._notices: deque[bytes] = deque()
        self._last_id = 0
        self._retry_at = 0.0
        self._unanswered_pings: set[int] = set()
        self._pinged_at = clock.now()
        self._welcomed = False
        self._failure: TroupeError | None = None
        self._bell = Bell()
        self._socket = uplink.socket(zmq.DEALER)
        self._key_refusals = self._socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_FAILED_AUTH, f"inproc://troupe-{uplink.id}"
        )
        self._thread = threading.Thread(target=self._run, name="troupe-link", daemon=True)

    def open(self) -> None:
        try:
            self.uplink.ensure_broker()
            self.uplink.connect(self._socket)
        except BaseException:
            self._release()
            raise
        self._thread.start()

    def close(self) -> None:
        self._fail(TroupeError("the client is closed"))
        self._bell.ring()
        self._thread.join()

    def check(self) -> None:
        """Raises if the link has ended."""
        if self._failure:
            raise self._failure

    def request(self, message: Message) -> Future[Message]:
        answer: Future[Message] = Future()
        with self._lock:
            self.check()
            message.id = self._last_id = self._last_id + 1
            self._requests[message.id] = _Request(pack_message(message), answer)
        self._bell.ring()
        return answer

    def forget(self, message: Message) -> None:
        """Stops repeating a request."""
        with self._lock:
            self._requests.pop(message.id, None)

    def ask(self, message: Message, kind: type[M]) -> M:
        try:
            return expect(kind, self.request(message).result())
        finally:
            self.forget(message)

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
        for request in requests.values():
            request.answer.set_exception(error)

    def _release(self) -> None:
        self._socket.disable_monitor()
        self._key_refusals.close(0)
        self._socket.close()
        self._bell.close()
        self.uplink.close()

    def _run(self) -> None:
        try:
            self._serve()
        except Exception as cause:
            error = cause if isinstance(cause, TroupeError) else TroupeError(repr(cause))
            self._fail(error)
            if self._listener:
                self._listener.on_failure(error)
        finally:
            self._release()

    def _serve(self) -> None:
        poller = zmq.Poller()
        for source in (self._socket, self._key_refusals, self._bell.fileno()):
            poller.register(source, zmq.POLLIN)
        opened = tended = clock.now()
        while not self._failure:
            ready = dict(poller.poll(TICK_MS if self._listener or self._requests else None))
            self._bell.silence()
            if self._key_refusals in ready:
                raise Unreachable(
                    f"the broker refused the key {self.uplink.key_path}: it is unknown there, "
                    "or has been revoked"
                )
            while self._socket.poll(0):
                self._take(unpack_message(self._socket.recv()))
            if (now := clock.now()) - tended >= TICK_MS / 1000:
                tended = now
                self._tend(now - opened)
            self._send_what_is_due()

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

    def _take(self, message: Message) -> None:
        if message.id in self._unanswered_pings:
            self._unanswered_pings.remove(message.id)
            return
        if isinstance(message, messages.Broken):
            self._on_trouble(Unreachable(with_remedy(message.error, message.cause)))
            return
        with self._lock:
            request = self._requests.pop(message.id, None)
            if isinstance(message, messages.Welcome):
                self._welcomed = True
                for waiting in self._requests.values():
                    waiting.due = 0.0
        if request and isinstance(message, messages.Refused):
            request.answer.set_exception(error_of(message.code, message.error, message.cause))
        elif request:
            request.answer.set_result(message)
        elif self._listener and not message.id:
            self._listener.on_message(message)

    def _send_what_is_due(self) -> None:
        now = clock.now()
        with self._lock:
            due = [r for r in self._requests.values() if self._welcomed and r.due <= now]
        for request in due:
            request.due = now + RESEND_S
        notices = [self._notices.popleft() for _ in range(len(self._notices))]
        for packed in [*notices, *(request.packed for request in due)]:
            # With no connection it is dropped, and the next one brings a `welcome`.
            with contextlib.suppress(zmq.Again):
                self._socket.send(packed, zmq.NOBLOCK)
