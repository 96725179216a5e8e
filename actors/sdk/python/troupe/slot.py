"""One place for a turn in a service. To the broker it is a worker that is its own one actor."""

import asyncio
import contextlib
import dataclasses
import logging
import os
import re
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future

from . import clock, messages, shapes
from .attachments import File, download
from .codec import Message
from .errors import Refused, TroupeError
from .functions import ENDS_THE_PROGRAM, Halted, Participant, Turn, describe, reply_on_loop, text_of
from .link import Link, LinkThread, Listener, expect
from .uplink import Uplink
from .waiting import LoopWaiter, Waiter, Wakeup

REPLY_BYTES_MAX = 4 << 20
ERROR_CHARACTERS_MAX = 4096
SECRET_CHARACTERS_MIN = 8
HEARTBEATS_PER_TIMEOUT = 6
FAREWELL_S = 1.0
JOIN_PATIENCE_S = 3.0

log = logging.getLogger("troupe")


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


class Slot(Listener):
    """It takes one lease at a time, for any of the functions."""

    def __init__(
        self,
        functions: Mapping[str, Participant[object]],
        name: str,
        offer: shapes.Offer,
        uplink: Uplink,
        waiter: Waiter,
        thread: LinkThread,
    ) -> None:
        self._functions, self._name, self._offer, self._waiter = functions, name, offer, waiter
        self._link = Link(uplink, waiter, thread, self)
        self._broker_timeout_s = _seconds("TROUPE_BROKER_TIMEOUT_S", 30)
        self._timeout_s = _seconds("TROUPE_WORKER_TIMEOUT_S", 45)
        self._orders: deque[messages.Assign | TroupeError] = deque()
        self._wakeup = Wakeup()
        # Over the lease and the heartbeats, which both threads touch.
        self._lock = threading.RLock()
        self._lease: _Lease | None = None
        self._farewell: Future[Message] | None = None  # once it is dismissed
        self._slots_offered = 1
        self._is_busy = self._is_stopping = self._has_warned = False
        self._heard_at = self._beat_at = clock.now()
        self.joined: Future[None] = Future()

    def stop(self) -> None:
        """After the turn in hand. It takes no lock, for signal handlers: the next tick wakes it."""
        self._is_stopping = True

    def halt(self) -> None:
        """Tells the function that its reply is no longer wanted."""
        if self._lease:
            self._lease.halted.set()
        self._wakeup.wake()

    async def _next_order(self) -> messages.Assign | None:
        while True:
            woken = self._wakeup.next()
            if self._is_stopping:
                return None
            if self._orders:
                if isinstance(order := self._orders.popleft(), TroupeError):
                    raise order
                return order
            await self._waiter.until_done(woken)

    async def serve(self) -> None:
        try:
            while order := await self._next_order():
                try:
                    await self._take(_Lease(order))
                except Refused as refusal:
                    log.warning("the broker refused a report on run %s: %s", order.run, refusal)
        finally:
            self._is_stopping = True
            self.halt()
            try:
                with contextlib.suppress(TroupeError):
                    farewell = self._farewell or self._link.request(messages.Farewell())
                    await self._waiter.until_done(farewell, FAREWELL_S)
            finally:
                await self._link.close()

    def _report(self, lease: _Lease, report: messages.Report) -> Future[Message]:
        report.run, report.lease = lease.order.run, lease.order.lease
        return self._link.request(report)

    async def _take(self, lease: _Lease) -> None:
        with self._lock:
            self._lease = lease
        end = None
        if turn := await self._read_turn(lease):
            permission = self._report(lease, messages.Report(intent=True))
            await self._waiter.until_done(permission)
            if isinstance(permission.result(), messages.Proceed):
                end = await self._call(lease, turn)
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
        await self._waiter.until_done(lease.ending, patience)
        if lease.ending.done():
            lease.ending.result()

    async def _read_turn(self, lease: _Lease) -> Turn | None:
        order = lease.order
        entries, more = list(order.page.entries), order.page.more
        while more:
            request = messages.Fetch(run=order.run, lease=order.lease, from_=len(entries))
            answer = await self._link.answer_to(request)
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
        files = []
        for each in (each for entry in entries for each in entry.attachments):
            if (data := await download(self._link, order.run, each.blob, order.lease)) is None:
                return None
            files.append(File(each.name, each.media_type, data))
        return Turn(
            text=said[-1].text,
            messages=said,
            files=files,
            agent=order.agent.name,
            instructions=order.agent.instructions,
            run=order.run or "",
            workspace=order.workspace,
            halted=lease.halted,
        )

    async def _call(self, lease: _Lease, turn: Turn) -> shapes.TurnEnd | None:
        """None if the function let go."""
        order = lease.order
        assert order.agent.external
        with self._lock:
            lease.deadline, self._is_busy = clock.now() + order.agent.timeout_ms / 1000, True
        function = self._functions[order.agent.external.service]
        task = asyncio.current_task() if isinstance(self._waiter, LoopWaiter) else None
        try:
            if task:
                text = await reply_on_loop(function, turn, self._waiter)
            else:
                text = text_of(function(turn))
        except ENDS_THE_PROGRAM:
            raise
        except BaseException as error:
            if task and task.cancelling():
                raise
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
                if not self.joined.done():
                    self.joined.set_result(None)
            elif isinstance(message, messages.Assign) and not lease:
                self._orders.append(message)
                self._wakeup.wake()
            elif isinstance(message, messages.Halt) and lease:
                lease.halted.set()
                self._beat()
            elif isinstance(message, messages.Dismiss):
                # At once, or a function that is still running would keep the broker from stopping.
                self._farewell = self._farewell or self._link.request(messages.Farewell())
                self._link.keeps_broker = False
                self.stop()
                self.halt()
            elif isinstance(message, messages.Refused):
                raise Refused(f"the broker refused this service: {message.error}")

    def on_tick(self) -> None:
        now = clock.now()
        if self._is_stopping:
            self._wakeup.wake()
        with self._lock:
            if self._farewell:
                return
            if now >= self._beat_at:
                self._beat()
            patience = self._broker_timeout_s if self.joined.done() else JOIN_PATIENCE_S
            if now - self._heard_at > patience and not self._has_warned:
                log.warning("no broker answers at %s; waiting", self._link.uplink.broker or "local")
                self._has_warned = True
                self.halt()
            lease = self._lease
            if lease and lease.deadline and now >= lease.deadline:
                cause = f"it timed out after {lease.order.agent.timeout_ms / 1000:g} s"
                end = shapes.TurnEnd(
                    finish="error", text="", error=f"{cause}; raise timeout_s", cut_short=True
                )
                lease.deadline = None
                self.halt()
                self._beat()
                lease.ending = self._report(lease, messages.Report(finish=end))

    def on_failure(self, error: TroupeError) -> None:
        self._orders.append(error)
        self.halt()
