"""One run on the broker."""

from __future__ import annotations

import contextlib
import getpass
import math
import os
import time
from collections.abc import AsyncGenerator, Callable
from typing import TYPE_CHECKING

from . import messages, program, shapes
from .attachments import download
from .codec import write
from .errors import TroupeError, with_remedy
from .exact_json import json_text
from .feed import Feed, Update
from .inputs import Inputs, add_inputs
from .link import expect
from .pipeline import Pipeline
from .pydantic_models import Fields, as_dict
from .uplink import StrPath

if TYPE_CHECKING:
    from .client import AsyncClient

OnEvent = Callable[[Update], object]


def to_nanousd(usd: float | None) -> int | None:
    if usd is not None and not 0 <= usd <= 1e6:
        raise ValueError(f"an amount is from 0 to 1000000 dollars, not {usd}")
    return None if usd is None else round(usd * 1e9)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


class AsyncRun:
    """A handle with no state of its own: each method asks the broker."""

    def __init__(self, client: AsyncClient, id: str, on_fleet: bool) -> None:
        self.id = id
        self._client, self._link, self._on_fleet = client, client._link, on_fleet

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    async def _worker(self) -> str:
        return await self._client._worker_for(self._on_fleet)

    async def _glance(self, prompt: int = 0) -> messages.Result:
        return await self._link.ask(
            messages.Show(run=self.id, bare=True, prompt=prompt), messages.Result
        )

    async def result(self) -> shapes.Result:
        """As it stands now."""
        return await self._whole(await self._link.ask(messages.Show(run=self.id), messages.Result))

    async def _whole(self, page: messages.Result) -> shapes.Result:
        whole = page.result
        while page.more:
            request = messages.Show(
                run=self.id,
                outputs=len(whole.outputs),
                conversation=len(whole.conversation),
                turns=len(whole.turns),
                pending=len(whole.pending),
            )
            page = await self._link.ask(request, messages.Result)
            whole.outputs += page.result.outputs
            whole.conversation += page.result.conversation
            whole.turns += page.result.turns
            whole.pending += page.result.pending
        whole.error = whole.error and with_remedy(whole.error, whole.cause)
        whole.obstacle = whole.obstacle and with_remedy(whole.obstacle, whole.obstacle_cause)
        return whole

    async def _program(self, *arguments: str) -> str:
        env = self._link.uplink.environment()
        return await self._link.waiter.call(lambda: program.call([*arguments], env, TroupeError))

    async def request(self, number: int) -> str:
        """The body of its model call with that number, from 1, exactly as it was sent."""
        return await self._program("show", self.id, f"--request={number}")

    async def export(self, path: StrPath) -> None:
        """Writes the file that `troupe.replay` takes."""
        await self._program("export", self.id, f"--out={os.fspath(path)}")

    async def _follow(
        self, request: messages.Show, feed: Feed, timeout: float | None
    ) -> AsyncGenerator[Update, None]:
        """Until the run has reached what the request asks for."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        request.run, request.wait, request.notified, request.bare = self.id, True, True, True
        try:
            while True:
                answer = self._link.request(request)
                answer.add_done_callback(lambda _: feed.wake())
                while not answer.done():
                    if (left := deadline - time.monotonic()) <= 0:
                        raise TimeoutError(f"run {self.id} is still going after {timeout} s")
                    async for update in feed.pump(left):
                        yield update
                page = expect(messages.Result, answer.result())
                async for update in feed.pump(0):
                    yield update
                async for update in feed.catch_up():
                    yield update
                # Whoever took those events may have answered a request, and set it going again.
                if (await self._glance()).run_seq == page.run_seq:
                    return
        finally:
            self._link.forget(request)

    async def _deliver(
        self, updates: AsyncGenerator[Update, None], on_event: OnEvent | None
    ) -> None:
        async with contextlib.aclosing(updates):
            async for update in updates:
                if on_event:
                    await self._link.waiter.finish_callback(on_event(update))

    async def events(
        self,
        *,
        after: int = 0,
        deltas: bool = False,
        stay: bool = False,
        timeout: float | None = None,
    ) -> AsyncGenerator[Update, None]:
        """Every event after that `seq`, once and in order, for as long as `wait` would wait.

        With `deltas`, streamed text comes too, though some of that may be missed.
        """
        until = messages.Show(until="no_work", past_approvals=stay)
        with contextlib.closing(Feed(self._link, self.id, after, deltas)) as feed:
            async with contextlib.aclosing(self._follow(until, feed, timeout)) as updates:
                async for update in updates:
                    yield update

    async def wait(
        self, *, on_event: OnEvent | None = None, stay: bool = False, timeout: float | None = None
    ) -> shapes.Result:
        """Until it stops or waits for a person. With `stay`, it waits for their answer too.

        After a TimeoutError the run goes on.
        """
        if on_event:
            await self._deliver(self.events(deltas=True, stay=stay, timeout=timeout), on_event)
            return await self.result()
        request = messages.Show(
            run=self.id, wait=True, notified=True, until="no_work", past_approvals=stay
        )
        try:
            return await self._whole(await self._link.ask(request, messages.Result, timeout))
        except TimeoutError:
            raise TimeoutError(f"run {self.id} is still going after {timeout} s") from None

    async def diff(self, patch: shapes.Patch) -> bytes:
        """The content of one of the result's `patches`, as `git apply` takes it."""
        return (patch.blob and await download(self._link, self.id, patch.blob)) or b""

    async def pending(self) -> list[shapes.ApprovalRow]:
        return (await self.result()).pending

    async def respond(
        self,
        request: shapes.ApprovalRow | str,
        verdict: shapes.Verdict,
        text: str | None = None,
        *,
        arguments: Fields | None = None,
    ) -> None:
        """`text` is the feedback or the reason. `arguments` replace those of an approved call."""
        answer = messages.Answer(
            run=self.id,
            request=request if isinstance(request, str) else request.id,
            verdict=verdict,
            by=None if self._link.uplink.is_remote else _user(),
            text=text,
            arguments=None if arguments is None else json_text(as_dict(arguments)),
            worker=await self._worker(),
        )
        await self._client._order(answer)

    async def interrupt(self) -> None:
        """Pauses a run. In a conversation it ends only the turn."""
        await self._link.ask(messages.Interrupt(run=self.id), messages.Ok)

    async def cancel(self) -> None:
        await self._client._order(messages.Cancel(run=self.id, worker=await self._worker()))

    async def resume(self, *, budget_usd: float | None = None, rerun: bool = False) -> None:
        """`rerun` runs again what has an unknown outcome."""
        request = messages.Resume(
            run=self.id,
            worker=await self._worker(),
            rerun=rerun,
            max_nanousd=to_nanousd(budget_usd),
        )
        await self._client._order(request)

    async def fork(
        self,
        from_agent: str,
        *,
        pipeline: Pipeline | StrPath | None = None,
        inputs: Inputs | None = None,
        budget_usd: float | None = None,
    ) -> AsyncRun:
        """A new run that keeps the turns before that participant's, and does the rest anew."""
        recalled = await self._link.ask(messages.Recall(run=self.id), messages.Definition)
        loaded = write(recalled)
        if pipeline is not None:
            loaded = await self._client._load(pipeline, fleet=self._on_fleet)
        request = messages.Submit(
            pipeline=loaded["pipeline"],
            fork=shapes.Fork(run=self.id, from_=from_agent),
            workspace=recalled.workspace,
            worker=await self._worker(),
        )
        await add_inputs(self._link, request, inputs)
        return AsyncRun(
            self._client, await self._client._submit(request, budget_usd), self._on_fleet
        )
