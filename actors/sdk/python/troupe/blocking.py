"""The blocking client. Each method runs that of the async class, on the caller's own thread."""

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from . import shapes
from .client import AsyncClient
from .conversation import AsyncConversation, Budget
from .feed import Update
from .run import AsyncRun
from .uplink import StrPath
from .waiting import finish, iterate

P = ParamSpec("P")
R = TypeVar("R")
Wrapper = TypeVar("Wrapper")


def _blocking_as(
    wrap: Callable[[R], Wrapper], method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]
) -> Callable[Concatenate[Any, P], Wrapper]:
    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Wrapper:
        return wrap(finish(method(self._async, *args, **kwargs)))

    return call


def _blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]],
) -> Callable[Concatenate[Any, P], R]:
    return _blocking_as(lambda value: value, method)


def _iterating(
    method: Callable[Concatenate[Any, P], AsyncGenerator[R, None]],
) -> Callable[Concatenate[Any, P], Iterator[R]]:
    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[R]:
        return iterate(method(self._async, *args, **kwargs))

    return call


class Run:
    """A handle with no state of its own: each method asks the broker."""

    def __init__(self, run: AsyncRun) -> None:
        self.id, self._async = run.id, run

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    @staticmethod
    def _of(run: AsyncRun) -> "Run":
        return Run(run)

    result = _blocking(AsyncRun.result)
    request = _blocking(AsyncRun.request)
    export = _blocking(AsyncRun.export)
    events = _iterating(AsyncRun.events)
    wait = _blocking(AsyncRun.wait)
    diff = _blocking(AsyncRun.diff)
    pending = _blocking(AsyncRun.pending)
    respond = _blocking(AsyncRun.respond)
    interrupt = _blocking(AsyncRun.interrupt)
    cancel = _blocking(AsyncRun.cancel)
    resume = _blocking(AsyncRun.resume)
    fork = _blocking_as(_of, AsyncRun.fork)


class Conversation(Run):
    """A turn that needs an approval blocks until `respond` is called, here or elsewhere."""

    _async: AsyncConversation

    turn = _blocking(AsyncConversation.turn)
    stream = _iterating(AsyncConversation.stream)
    run_loop = _blocking(AsyncConversation.run_loop)
    run_event_loop = _blocking(AsyncConversation.run_event_loop)
    clear = _blocking(AsyncConversation.clear)
    close = _blocking(AsyncConversation.close)

    def subscribe(self, *, deltas: bool = False) -> Iterator[Update]:
        """Every event from this call on, until the conversation is closed."""
        return iterate(finish(self._async.subscribe(deltas=deltas)))

    @property
    def history(self) -> list[shapes.ResultTurn]:
        return finish(self._async.history())

    @property
    def last(self) -> shapes.ResultTurn | None:
        return finish(self._async.last())

    @property
    def turns(self) -> int:
        return finish(self._async.turns())

    @property
    def total_cost_usd(self) -> float | None:
        return finish(self._async.total_cost_usd())

    @property
    def session_id(self) -> str | None:
        return finish(self._async.session_id())

    @property
    def budget(self) -> Budget:
        return finish(self._async.budget())


class _ClientThatBlocks(AsyncClient):
    _may_block = True


class Client:
    """As `AsyncClient`, but its calls block. Any thread may use it."""

    def __init__(self, broker: str | None = None, key: StrPath | None = None) -> None:
        self._async = _ClientThatBlocks(broker, key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _blocking(AsyncClient.close)
    start = _blocking_as(Run, AsyncClient.start)
    run = _blocking(AsyncClient.run)
    converse = _blocking_as(Conversation, AsyncClient.converse)
    batch = _blocking(AsyncClient.batch)
    eval = _blocking(AsyncClient.eval)
    get_run = _blocking_as(Run, AsyncClient.get_run)
    get_conversation = _blocking_as(Conversation, AsyncClient.get_conversation)
    runs = _iterating(AsyncClient.runs)
    events = _iterating(AsyncClient.events)
    pending = _blocking(AsyncClient.pending)
    respond = _blocking_as(Run, AsyncClient.respond)
    schedules = _blocking(AsyncClient.schedules)
    status = _blocking(AsyncClient.status)
