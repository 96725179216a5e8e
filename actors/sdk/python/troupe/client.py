"""A connection to a broker."""

import asyncio
import contextlib
import os
import threading
from collections.abc import AsyncGenerator, Callable, Sequence
from typing import Self

from . import messages, shapes
from .attachments import Attach, upload
from .batches import Batch, Eval, Row, Table, run_batch, run_eval
from .codec import Message
from .conversation import AsyncConversation
from .errors import Refused, TroupeError
from .feed import Feed, Update
from .inputs import Inputs, add_inputs
from .link import Link, LinkThread
from .pipeline import Pipeline, source_of
from .program import Parting, PrivateWorker
from .pydantic_models import Fields
from .run import AsyncRun, OnEvent, to_nanousd
from .uplink import StrPath, Uplink, new_id
from .waiting import LoopWaiter, Waiter

# Pipelines are loaded by running `troupe`, on this many threads at most.
PROGRAMS_AT_ONCE = 4
INTERRUPT_PATIENCE_S = 5.0


class AsyncClient:
    """For the local broker, or with `broker` and `key` for a fleet's. It suits any asyncio loop.

    They default to TROUPE_BROKER and TROUPE_KEY. Off a fleet it has a private worker, with this
    process's environment as it is at the first run, and its runs pause when it closes.
    """

    _may_block = False

    def __init__(self, broker: str | None = None, key: StrPath | None = None) -> None:
        uplink, thread = Uplink(broker, key), LinkThread()
        self._waiter = self._make_waiter()
        self._link = Link(uplink, self._waiter, thread)
        self._on_fleet = bool(uplink.broker)
        self._worker: PrivateWorker | None = None
        self._worker_lock = threading.Lock()
        self._is_closed = False
        thread.start(start_broker=self._may_block)

    def _make_waiter(self) -> Waiter:
        return LoopWaiter(PROGRAMS_AT_ONCE)

    async def __aenter__(self) -> Self:
        try:
            await self._link.ask(messages.Ping(), messages.Ok)
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self, *, detach: bool = False) -> None:
        """With `detach`, the private worker stays until its runs have stopped."""
        if self._is_closed or self._link.is_inherited():
            return
        self._is_closed = True
        try:
            await self._waiter.call(lambda: self._end_worker("detached" if detach else "now"))
        finally:
            await self._link.close()
            self._waiter.close()

    def _end_worker(self, how: Parting) -> None:
        with self._worker_lock:
            if self._worker:
                self._worker.part(how)
            self._worker = None

    def _start_worker(self) -> str:
        with self._worker_lock:
            if self._is_closed:
                raise TroupeError("the client is closed")
            if self._worker and not self._worker.is_alive():
                self._worker.part("now")
                self._worker = None
            env = {**self._link.uplink.environment(), "TROUPE_BROKER": ""}
            self._worker = self._worker or PrivateWorker(env)
            return self._worker.id

    async def _worker_for(self, on_fleet: bool) -> str:
        if on_fleet or self._link.uplink.is_remote:
            return "fleet"
        self._link.check()
        if (worker := self._worker) and worker.is_alive():
            return worker.id
        return await self._waiter.call(self._start_worker)

    async def _order(self, request: Message) -> messages.Ok:
        """For a request that offers a worker."""
        request.variables = worker.variables if (worker := self._worker) else None
        return await self._link.ask(request, messages.Ok)

    async def _submit(self, request: messages.Submit, budget_usd: float | None) -> str:
        request.run = new_id()
        if budget_usd is not None:
            request.ceilings = shapes.Ceilings(max_nanousd=to_nanousd(budget_usd))
        await self._order(request)
        return request.run

    async def _prepare(
        self,
        pipeline: Pipeline | StrPath,
        workspace: StrPath | None,
        options: dict[str, str | None],
    ) -> messages.Submit:
        place = os.fspath(workspace or ".")
        options["workspace"] = place if self._on_fleet else os.path.abspath(place)
        flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
        self._link.check()
        source, env = source_of(pipeline), self._link.uplink.environment()
        definition, place = await self._waiter.call(lambda: source.check(env, *flags))
        worker = await self._worker_for(self._on_fleet)
        return messages.Submit(pipeline=definition, workspace=place, worker=worker)

    async def start(
        self,
        pipeline: Pipeline | StrPath,
        task: str | None = None,
        *,
        inputs: Inputs | None = None,
        attach: Attach = (),
        budget_usd: float | None = None,
        model: str | None = None,
        workspace: StrPath | None = None,
    ) -> AsyncRun:
        """Returns once the run is in the journal. With no task, it has the pipeline's own."""
        request = await self._prepare(pipeline, workspace, {"for": "run", "model": model})
        text, request.attachments = await upload(self._link, task or "", attach)
        request.default_task = task is None
        request.task = text or task
        await add_inputs(self._link, request, inputs)
        return AsyncRun(self, await self._submit(request, budget_usd), self._on_fleet)

    async def run(
        self,
        pipeline: Pipeline | StrPath,
        task: str | None = None,
        *,
        inputs: Inputs | None = None,
        attach: Attach = (),
        on_event: OnEvent | None = None,
        budget_usd: float | None = None,
        model: str | None = None,
        workspace: StrPath | None = None,
    ) -> shapes.Result:
        """Starts it, and waits until it stops or waits for a person.

        Ctrl-C pauses it, and so does cancelling the call.
        """
        run = await self.start(
            pipeline,
            task,
            inputs=inputs,
            attach=attach,
            budget_usd=budget_usd,
            model=model,
            workspace=workspace,
        )
        try:
            return await run.wait(on_event=on_event)
        except (KeyboardInterrupt, asyncio.CancelledError):
            # The request stays in force even if this wait is cancelled too.
            with contextlib.suppress(TroupeError):
                pausing = self._link.request(messages.Interrupt(run=run.id))
                await self._waiter.until_done(pausing, INTERRUPT_PATIENCE_S)
            raise

    async def converse(
        self,
        pipeline: Pipeline | StrPath,
        *,
        agent: str | None = None,
        inputs: Inputs | None = None,
        budget_usd: float | None = None,
        model: str | None = None,
        workspace: StrPath | None = None,
    ) -> AsyncConversation:
        """A new conversation. Name the `agent` if the pipeline has several."""
        options = {"for": "chat", "agent": agent, "model": model}
        request = await self._prepare(pipeline, workspace, options)
        await add_inputs(self._link, request, inputs)
        return AsyncConversation(self, await self._submit(request, budget_usd), self._on_fleet)

    async def batch(
        self,
        pipeline: Pipeline | StrPath,
        table: Table,
        *,
        id: str | None = None,
        task: str | None = None,
        inputs: Inputs | None = None,
        out: StrPath | None = None,
        name: str | None = None,
        limit: int | None = None,
        jobs: int | None = None,
        budget_usd: float | None = None,
        model: str | None = None,
        workspace: StrPath | None = None,
        format: str | None = None,
        decimal: str | None = None,
        redo: bool = False,
        keep_done: bool = False,
        rerun: bool = False,
        isolated: bool = False,
        wait: bool = False,
        on_row: Callable[[Row], object] | None = None,
    ) -> Batch:
        """As `troupe batch`. With `on_row`, each row is passed to that and is not kept."""
        return await run_batch(
            self._link.uplink,
            self._waiter,
            pipeline,
            table,
            on_row,
            id=id,
            task=task,
            inputs=inputs,
            out=out,
            name=name,
            limit=limit,
            jobs=jobs,
            budget_usd=budget_usd,
            model=model,
            workspace=workspace,
            format=format,
            decimal=decimal,
            redo=redo,
            keep_done=keep_done,
            rerun=rerun,
            isolated=isolated,
            wait=wait,
        )

    async def eval(
        self,
        pipeline: Pipeline | StrPath,
        cases: Table,
        *,
        against: Sequence[Pipeline | StrPath] | Pipeline | StrPath = (),
        models: Sequence[str] | str = (),
        judge: Pipeline | StrPath | None = None,
        repeat: int | None = None,
        min_pass: float | None = None,
        id: str | None = None,
        task: str | None = None,
        inputs: Inputs | None = None,
        out: StrPath | None = None,
        name: str | None = None,
        limit: int | None = None,
        jobs: int | None = None,
        budget_usd: float | None = None,
        workspace: StrPath | None = None,
        format: str | None = None,
        decimal: str | None = None,
    ) -> Eval:
        """As `troupe eval`."""
        others = [against] if isinstance(against, Pipeline | str | os.PathLike) else against
        return await run_eval(
            self._link.uplink,
            self._waiter,
            pipeline,
            cases,
            others,
            judge,
            model=[models] if isinstance(models, str) else list(models),
            repeat=repeat,
            min_pass=min_pass,
            id=id,
            task=task,
            inputs=inputs,
            out=out,
            name=name,
            limit=limit,
            jobs=jobs,
            budget_usd=budget_usd,
            workspace=workspace,
            format=format,
            decimal=decimal,
        )

    async def get_run(self, id: str) -> AsyncRun:
        """By its whole id."""
        definition = await self._link.ask(messages.Recall(run=id), messages.Definition)
        return AsyncRun(self, id, definition.on_fleet)

    async def get_conversation(self, id: str) -> AsyncConversation:
        run = await self.get_run(id)
        if not (await run._glance()).is_conversation:
            raise Refused(f"run {id} is a pipeline, not a conversation")
        return AsyncConversation(self, id, run._on_fleet)

    async def runs(self, *, all: bool = False) -> AsyncGenerator[shapes.RunRow, None]:
        """Those that have not finished, or all; newest first."""
        before = 0
        while True:
            page = await self._link.ask(messages.List(all=all, before=before), messages.Runs)
            for row in page.runs:
                yield row
            if not page.more:
                return
            before = page.runs[-1].seq

    async def events(self, *, after: int = 0, deltas: bool = False) -> AsyncGenerator[Update, None]:
        """Of all runs, from after that `seq`, without end."""
        with contextlib.closing(Feed(self._link, None, after, deltas)) as feed:
            while True:
                async for update in feed.pump():
                    yield update

    async def pending(self) -> list[shapes.ApprovalRow]:
        """What waits for a person in any run, oldest first."""
        rows: list[shapes.ApprovalRow] = []
        while True:
            request = messages.Approvals(after=rows[-1].id if rows else None)
            page = await self._link.ask(request, messages.Pending)
            rows += page.requests
            if not page.more:
                return sorted(rows, key=lambda row: row.seq)

    async def _find_request(self, id: str) -> shapes.ApprovalRow:
        found = await self._link.ask(messages.Approvals(prefix=id, all=True), messages.Pending)
        for row in found.requests:
            if row.id == id:
                return row
        raise Refused(f"there is no request {id!r}; pending() has the ids of the open ones")

    async def respond(
        self,
        request: shapes.ApprovalRow | str,
        verdict: shapes.Verdict,
        text: str | None = None,
        *,
        arguments: Fields | None = None,
    ) -> AsyncRun:
        """As `AsyncRun.respond`. Returns the request's run."""
        if isinstance(request, str):
            request = await self._find_request(request)
        run = await self.get_run(request.run)
        await run.respond(request, verdict, text, arguments=arguments)
        return run

    async def schedules(self) -> list[shapes.ScheduleRow]:
        """The schedules of the pipelines that `troupe serve` publishes, or has published."""
        return (await self._link.ask(messages.ScheduleList(), messages.Schedules)).schedules

    async def status(self) -> messages.State:
        """The broker, its workers and their actors."""
        return await self._link.ask(messages.Status(), messages.State)
