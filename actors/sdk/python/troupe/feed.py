"""Events in order and with no gap: the events socket for speed, and the journal for the rest."""

import time
from collections.abc import Iterator

import zmq

from . import messages
from .codec import Event, unpack_event, unpack_message
from .link import Bell, Link

CHECK_S = 1.0

Update = Event | messages.Delta


def history(link: Link, run: str | None, after: int) -> Iterator[Event]:
    while True:
        page = link.ask(messages.History(run=run, after=after), messages.Events)
        for event in map(unpack_event, page.events):
            after = event.seq
            yield event
        if not page.more:
            return


class Feed:
    """Of one run, or of all. `bell` ends a `pump` that is waiting."""

    def __init__(self, link: Link, run: str | None, after: int, deltas: bool) -> None:
        self._link, self._run, self._seq = link, run, after
        self._run_seq = -1
        self._check_at = 0.0
        self._broker_is_stopping = False
        self.bell = Bell()
        self._socket = link.uplink.socket(zmq.SUB)
        for topic in ["event.", "delta."] if deltas else ["event."]:
            self._socket.subscribe(topic + (run or ""))
        self._socket.subscribe("system.")
        link.uplink.connect(self._socket)
        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self.bell.fileno(), zmq.POLLIN)

    def close(self) -> None:
        self._socket.close()
        self.bell.close()

    def catch_up(self) -> Iterator[Event]:
        for event in history(self._link, self._run, self._seq):
            self._seq, self._run_seq = event.seq, event.run_seq
            yield event
        self._check_at = time.monotonic() + CHECK_S

    def pump(self, wait_s: float = CHECK_S) -> Iterator[Update]:
        """What has come; or else what comes within that time."""
        self._link.check()
        # The last event may be the one that was lost. But asking would restart a stopped broker.
        if time.monotonic() >= self._check_at and not self._broker_is_stopping:
            yield from self.catch_up()
        self._poller.poll(max(0, int(min(wait_s, CHECK_S) * 1000)))
        self.bell.silence()
        until = time.monotonic() + CHECK_S
        while self._socket.poll(0) and time.monotonic() < until:
            yield from self._take(*self._socket.recv_multipart())

    def _take(self, topic: bytes, body: bytes) -> Iterator[Update]:
        if topic in (b"system.stopping", b"system.summary", b"system.worker_joined"):
            self._broker_is_stopping = topic == b"system.stopping"
        elif topic.startswith(b"delta."):
            if isinstance(delta := unpack_message(body), messages.Delta):
                yield delta
        elif topic.startswith(b"event.") and (event := unpack_event(body)).seq > self._seq:
            if event.run_seq == self._run_seq + 1 if self._run else event.seq == self._seq + 1:
                self._seq, self._run_seq = event.seq, event.run_seq
                yield event
            else:
                yield from self.catch_up()
