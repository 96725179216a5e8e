"""Events in order and with no gap: the events socket for speed, and the journal for the rest."""

import math
import time
from collections.abc import AsyncIterator

from . import messages
from .codec import Event, unpack_event, unpack_message
from .link import Link
from .subscriptions import Inbox

# A lost event shows when the next one comes, but the last has no next. So the journal is read again
# soon after anything happens, and then ever less often, which keeps many idle feeds cheap.
CHECK_S = 1.0
CHECK_S_MAX = 30.0

Update = Event | messages.Delta


async def history(link: Link, run: str | None, after: int) -> AsyncIterator[Event]:
    while True:
        page = await link.ask(messages.History(run=run, after=after), messages.Events)
        for event in map(unpack_event, page.events):
            after = event.seq
            yield event
        if not page.more:
            return


class Feed:
    """Of one run, or of all."""

    def __init__(self, link: Link, run: str | None, after: int, deltas: bool) -> None:
        self._link, self._run, self._seq = link, run, after
        self._run_seq = -1
        self._check_at, self._check_s = 0.0, CHECK_S
        self._is_woken = False
        self._inbox = Inbox(run, deltas)
        link.subscribe(self._inbox)

    def close(self) -> None:
        self._link.unsubscribe(self._inbox)

    def wake(self) -> None:
        """Ends the wait of the current `pump`, or else of the next. For any thread."""
        self._is_woken = True
        self._inbox.wake()

    async def catch_up(self) -> AsyncIterator[Event]:
        if self._inbox.may_have_gap:
            self._inbox.may_have_gap, self._check_s = False, CHECK_S
        async for event in history(self._link, self._run, self._seq):
            self._seq, self._run_seq, self._check_s = event.seq, event.run_seq, CHECK_S
            yield event
        self._check_at = time.monotonic() + self._check_s
        self._check_s = min(2 * self._check_s, CHECK_S_MAX)

    def _seconds_to_check(self) -> float:
        if self._inbox.broker_is_stopping:  # asking would start it again
            return CHECK_S_MAX
        return 0 if self._inbox.may_have_gap else self._check_at - time.monotonic()

    async def pump(self, wait_s: float = math.inf) -> AsyncIterator[Update]:
        """What has come; or else what comes within that time. It may return sooner with nothing."""
        if self._seconds_to_check() <= 0:
            async for event in self.catch_up():
                yield event
        woken = self._inbox.next()
        self._link.check()
        wait_s = min(wait_s, self._seconds_to_check())
        if wait_s > 0 and not self._inbox.messages and not self._is_woken:
            await self._link.waiter.until_done(woken, wait_s)
        self._is_woken = False
        for _ in range(len(self._inbox.messages)):
            self._check_at = min(self._check_at, time.monotonic() + CHECK_S)
            self._check_s = CHECK_S
            async for update in self._take(*self._inbox.messages.popleft()):
                yield update

    async def _take(self, topic: bytes, body: bytes) -> AsyncIterator[Update]:
        if topic.startswith(b"delta."):
            if isinstance(delta := unpack_message(body), messages.Delta):
                yield delta
        elif (event := unpack_event(body)).seq > self._seq:
            if event.run_seq == self._run_seq + 1 if self._run else event.seq == self._seq + 1:
                self._seq, self._run_seq = event.seq, event.run_seq
                yield event
            else:
                async for event in self.catch_up():
                    yield event
