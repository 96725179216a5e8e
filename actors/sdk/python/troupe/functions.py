"""The application's own functions: what they are asked, how they are called, what they return."""

import asyncio
import dataclasses
import functools
import inspect
import threading
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from . import shapes
from .attachments import File
from .exact_json import json_text
from .waiting import Waiter

# Anything else fails only one call, even if it is no Exception, like asyncio.CancelledError.
ENDS_THE_PROGRAM = (KeyboardInterrupt, SystemExit)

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


async def _awaited(pending: Awaitable[object]) -> object:
    return await pending


def text_of(returned: object, loop: asyncio.AbstractEventLoop | None = None) -> str:
    """Of what a function returned. It blocks for an awaitable, which runs on `loop` if given."""
    if inspect.isawaitable(returned):
        pending = _awaited(returned)
        if loop:
            returned = asyncio.run_coroutine_threadsafe(pending, loop).result()
        else:
            returned = asyncio.run(pending)
    if returned is None:
        return ""
    return returned if isinstance(returned, str) else json_text(returned)


async def reply_on_loop(function: Participant[object], turn: Turn, waiter: Waiter) -> str:
    """An async function runs as a task of the running loop, and a plain one on a thread."""
    if inspect.iscoroutinefunction(function._function):
        returned = function(turn)
    else:
        returned = await waiter.call(lambda: function(turn))
    if inspect.isawaitable(returned):
        # In a task of its own, so that a function which cancels its task fails only one turn.
        returned = await asyncio.create_task(_awaited(returned))
    return text_of(returned)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
