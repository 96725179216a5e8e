"""The two ways to wait: on an event loop, or by blocking the caller's thread.

The client is written once, as coroutines that await nothing but a `Waiter`. With the blocking one
they never suspend, so `finish` runs them on the caller's own thread and needs no event loop.
"""

import asyncio
import contextlib
import inspect
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Wakeup:
    """Lets any thread wake the one that waits for `next`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._woken: Future[None] = Future()

    def wake(self) -> None:
        with self._lock:
            if not self._woken.done():
                self._woken.set_result(None)

    def next(self) -> Future[None]:
        """Take it before looking for a reason to wake, so that none can slip in between."""
        with self._lock:
            self._woken = Future()
            return self._woken


class Waiter(Protocol):
    async def until_done(self, future: Future[Any], timeout: float | None = None) -> None:
        """Returns when it is done or the time is up, and raises for neither."""

    async def call(self, function: Callable[[], T]) -> T:
        """For a function that blocks, such as one that runs a program."""

    async def finish_callback(self, returned: object) -> None:
        """Takes what a caller's callback returned, which may be a coroutine."""

    def close(self) -> None: ...


class BlockingWaiter:
    async def until_done(self, future: Future[Any], timeout: float | None = None) -> None:
        with contextlib.suppress(TimeoutError):
            future.exception(timeout)

    async def call(self, function: Callable[[], T]) -> T:
        return function()

    async def finish_callback(self, returned: object) -> None:
        if inspect.iscoroutine(returned):
            returned.close()
            raise TypeError("an async on_event needs an AsyncClient")

    def close(self) -> None:
        pass


class LoopWaiter:
    """It waits on whichever loop is running. Functions that block share a few threads."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads, "troupe-pool")

    async def until_done(self, future: Future[Any], timeout: float | None = None) -> None:
        if future.done():
            return
        loop = asyncio.get_running_loop()
        woken: asyncio.Future[None] = loop.create_future()

        def wake() -> None:
            if not woken.done():
                woken.set_result(None)

        def wake_from_any_thread(_: object) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed meanwhile
                loop.call_soon_threadsafe(wake)

        future.add_done_callback(wake_from_any_thread)
        timer = None if timeout is None else loop.call_later(timeout, wake)
        try:
            await woken
        finally:
            if timer:
                timer.cancel()

    async def call(self, function: Callable[[], T]) -> T:
        future = self._pool.submit(function)
        try:
            await self.until_done(future)
        finally:
            future.cancel()
        return future.result()

    async def finish_callback(self, returned: object) -> None:
        if inspect.iscoroutine(returned):
            await returned

    def close(self) -> None:
        self._pool.shutdown(wait=False)


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs one that waits with a `BlockingWaiter`."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        value: T = end.value
        return value
    raise RuntimeError("a blocking call awaited something that needs an event loop")


def iterate(items: AsyncGenerator[T, None]) -> Iterator[T]:
    """Runs a generator that waits with a `BlockingWaiter`."""
    try:
        while True:
            # A loop that is running on this thread would adopt the generator, and close it on exit.
            hooks = sys.get_asyncgen_hooks()
            sys.set_asyncgen_hooks(None, None)
            try:
                item = finish(items.asend(None))
            except StopAsyncIteration:
                return
            finally:
                sys.set_asyncgen_hooks(*hooks)
            yield item
    finally:
        finish(items.aclose())
