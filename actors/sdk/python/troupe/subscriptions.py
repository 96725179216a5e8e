"""One events socket for a whole client, and an inbox for each reader of it."""

from collections import deque

import zmq

from .uplink import Socket, Uplink
from .waiting import Wakeup

# Past this an inbox drops what comes. Its reader then finds the events in the journal.
INBOX_MESSAGES_MAX = 10_000
BATCH_MESSAGES_MAX = 256


class Inbox(Wakeup):
    """What has been published about one run, or about all. The link's thread fills it."""

    def __init__(self, run: str | None, deltas: bool) -> None:
        super().__init__()
        self.run = (run or "").encode()
        self.kinds = (b"event", b"delta") if deltas else (b"event",)
        self.messages: deque[tuple[bytes, bytes]] = deque()
        self.may_have_gap = True
        self.broker_is_stopping = False


class Subscriptions:
    """Any thread may `add` and `remove`. The rest is for the link's thread."""

    def __init__(self, uplink: Uplink) -> None:
        self.socket: Socket | None = None
        self._uplink = uplink
        self._changes: deque[tuple[Inbox, bool]] = deque()
        self._by_run: dict[bytes, set[Inbox]] = {}

    def add(self, inbox: Inbox) -> None:
        self._changes.append((inbox, True))

    def remove(self, inbox: Inbox) -> None:
        self._changes.append((inbox, False))

    def _inboxes(self) -> list[Inbox]:
        return [inbox for inboxes in self._by_run.values() for inbox in inboxes]

    def apply_changes(self) -> None:
        while self._changes:
            if self.socket is None:
                self.socket = self._uplink.socket(zmq.SUB)
                self.socket.subscribe("system.")
                self._uplink.connect(self.socket)
            inbox, is_added = self._changes.popleft()
            readers = self._by_run.setdefault(inbox.run, set())
            (readers.add if is_added else readers.remove)(inbox)
            if not readers:
                del self._by_run[inbox.run]
            # ZeroMQ counts how often each topic is subscribed to.
            for kind in inbox.kinds:
                option = zmq.SUBSCRIBE if is_added else zmq.UNSUBSCRIBE
                self.socket.setsockopt(option, kind + b"." + inbox.run)

    def receive(self) -> None:
        assert self.socket is not None
        for _ in range(BATCH_MESSAGES_MAX):
            try:
                topic, body = self.socket.recv_multipart(zmq.NOBLOCK)
            except zmq.Again:
                return
            kind, subject, *_rest = topic.split(b".")
            if kind == b"system":
                self._note_broker(subject)
                continue
            for inbox in (*self._by_run.get(subject, ()), *self._by_run.get(b"", ())):
                if kind in inbox.kinds and len(inbox.messages) < INBOX_MESSAGES_MAX:
                    inbox.messages.append((topic, body))
                    inbox.wake()

    def _note_broker(self, news: bytes) -> None:
        if news not in (b"stopping", b"summary", b"worker_joined"):
            return
        for inbox in self._inboxes():
            if inbox.broker_is_stopping != (news == b"stopping"):
                inbox.broker_is_stopping, inbox.may_have_gap = news == b"stopping", True
                inbox.wake()

    def note_connection(self) -> None:
        """What a broker published before it was reached is lost."""
        for inbox in self._inboxes():
            inbox.may_have_gap = True
            inbox.wake()

    def close(self) -> None:
        for inbox in [*self._inboxes(), *(inbox for inbox, _ in self._changes.copy())]:
            inbox.wake()
        if self.socket is not None:
            self.socket.close()
