"""Functions as `external` participants."""

import asyncio
import os
import signal
import socket
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, TypedDict, Unpack

from . import shapes
from .errors import TroupeError
from .functions import Participant
from .link import LinkThread
from .slot import Slot
from .uplink import StrPath, Uplink
from .waiting import BlockingWaiter, LoopWaiter, Waiter, finish

# A slot takes up to three of ZeroMQ's 1,023 sockets, and four file descriptors.
CONCURRENCY_MAX = 128
CONCURRENCY_ON_A_LOOP = 16
JOIN_CHECK_S = 0.05


class ServiceOptions(TypedDict, total=False):
    broker: str | None
    key: StrPath | None
    name: str | None
    tags: Sequence[str]
    concurrency: int | None


class Service:
    """Serves up to `concurrency` turns at once: by default 1, or 16 on the caller's event loop."""

    def __init__(
        self,
        *participants: Participant[object],
        broker: str | None = None,
        key: StrPath | None = None,
        name: str | None = None,
        tags: Sequence[str] = (),
        concurrency: int | None = None,
    ) -> None:
        self._functions = {function.name: function for function in participants}
        if not participants or len(self._functions) < len(participants):
            raise ValueError("give one participant or more, each with a name of its own")
        if concurrency is not None and not 1 <= concurrency <= CONCURRENCY_MAX:
            raise ValueError(f"concurrency is from 1 to {CONCURRENCY_MAX}, not {concurrency}")
        host = socket.gethostname()[:64]
        self._broker, self._key, self._concurrency = broker, key, concurrency
        self._name = name or f"{host}-{os.getpid()}"
        self._offer = shapes.Offer(
            workspace_id=f"{host}:{os.getcwd()}", services=list(self._functions), tags=list(tags)
        )
        self._slots: list[Slot] = []
        self._is_stopping = False

    def stop(self) -> None:
        """Has `serve` return after the turns in hand. For any thread, or a signal handler."""
        self._is_stopping = True
        for slot in self._slots:
            slot.stop()

    def _halt(self) -> None:
        self.stop()
        for slot in self._slots:
            slot.halt()

    def _open(self, count: int, waiter: Waiter) -> None:
        thread, slots = LinkThread(), []
        try:
            for number in range(1, count + 1):
                name = self._name if count == 1 else f"{self._name}-{number}"
                uplink = Uplink(self._broker, self._key)
                slots.append(Slot(self._functions, name, self._offer, uplink, waiter, thread))
        except BaseException:
            thread.release()
            raise
        thread.start(start_broker=True)
        self._slots = slots
        if self._is_stopping:
            self.stop()

    def serve(self) -> None:
        """Until `stop` or `troupe stop`. One turn at a time is taken on this very thread."""
        if (self._concurrency or 1) > 1:
            return asyncio.run(self._serve_on_loop())
        self._open(1, BlockingWaiter())
        finish(self._slots[0].serve())

    async def _serve_on_loop(self) -> None:
        count = self._concurrency or CONCURRENCY_ON_A_LOOP
        waiter = LoopWaiter(count)

        async def serve(slot: Slot) -> None:
            try:
                await slot.serve()
            except BaseException:
                self._halt()
                raise

        try:
            await waiter.call(lambda: self._open(count, waiter))
            for end in await asyncio.gather(*map(serve, self._slots), return_exceptions=True):
                if end:
                    raise end
        finally:
            waiter.close()

    async def _until_joined(self, waiter: Waiter, ended: Future[None] | asyncio.Task[None]) -> None:
        try:
            while not (self._slots and all(slot.joined.done() for slot in self._slots)):
                if ended.done():
                    ended.result()
                    raise TroupeError("the broker is stopping")
                waiting = (slot.joined for slot in self._slots if not slot.joined.done())
                unopened: Future[Any] = Future()
                await waiter.until_done(next(waiting, unopened), JOIN_CHECK_S)
        except BaseException:
            self._halt()
            raise


def serve(*participants: Participant[object], **options: Unpack[ServiceOptions]) -> None:
    """Serves until `troupe stop`, or SIGTERM, which lets the turns in hand finish."""
    service = Service(*participants, **options)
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


class Serving:
    """What `serving` returns."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def __enter__(self) -> None:
        self._ended: Future[None] = Future()
        threading.Thread(target=self._serve, name="troupe-service", daemon=True).start()
        finish(self._service._until_joined(BlockingWaiter(), self._ended))

    def _serve(self) -> None:
        try:
            self._service.serve()
            self._ended.set_result(None)
        except BaseException as error:
            self._ended.set_exception(error)

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._service._halt()
        if not failure:
            self._ended.result()

    async def __aenter__(self) -> None:
        self._task = asyncio.create_task(self._service._serve_on_loop())
        await self._service._until_joined(LoopWaiter(1), self._task)

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._service._halt()
        if not failure:
            return await self._task
        self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)


def serving(*participants: Participant[object], **options: Unpack[ServiceOptions]) -> Serving:
    """Serves during a block, which begins once the broker knows of it.

    `with` serves on another thread, and `async with` on the running event loop.
    """
    return Serving(Service(*participants, **options))
