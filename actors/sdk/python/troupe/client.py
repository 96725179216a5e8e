"""A connection to a broker."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncGenerator, Callable
from typing import Self, TypedDict, Unpack

from . import messages, shapes
from .attachments import Attach, upload
from .batches import Batch, BatchOptions, Eval, EvalOptions, Row, Table, run_batch, run_eval
from .codec import Message
from .conversation import AsyncConversation
from .errors import Refused, TroupeError
from .feed import Feed, Update
from .inputs import Inputs, add_inputs
from .link import Link, LinkThread
from .loader import Loaded, Loader, accepted
from .pipeline import Pipeline, source_of
from .program import PrivateWorker
from .pydantic_models import Fields
from .run import AsyncRun, OnEvent, to_nanousd
from .uplink import StrPath, Uplink, new_id
from .waiting import BlockingWaiter, LoopWaiter, Waiter

# Besides the loader's, calls of the `troupe` program run on this many threads at most.
PROGRAMS_AT_ONCE = 3
INTERRUPT_PATIENCE_S = 5.0


class StartOptions(TypedDict, total=False):
    inputs: Inputs | None
    attach: Attach
    budget_usd: float | None
    model: str | None
    workspace: StrPath | None


class AsyncClient:
    """For the local broker, or with `broker` and `key` for a fleet's. It suits any asyncio loop.

    They default to TROUPE_BROKER and TROUPE_KEY. Off a fleet it has a private worker, with this
    process's environment as it is at the first run, and its runs pause when it closes.
    """

    _may_block = False

    def __init__(self, broker: str | None = None, key: StrPath | None = None) -> None:
        uplink, thread = Uplink(broker, key), LinkThread()
        self._waiter: Waiter = BlockingWaiter() if self._may_block else LoopWaiter(PROGRAMS_AT_ONCE)
        self._link = Link(uplink, self._waiter, thread)
        self._on_fleet = bool(uplink.broker)
        self._worker: PrivateWorker | None = None
        self._worker_lock = threading.Lock()
        self._is_closed = False
        thread.start(start_broker=self._may_block)
        self._loader = Loader(uplink.environment)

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
            await self._waiter.call(lambda: self._end_programs(detach))
        finally:
            await self._link.close()
            self._waiter.close()

    def _end_programs(self, detach: bool) -> None:
        self._loader.close()
        with self._worker_lock:
            if self._worker:
                self._worker.end(detach)
            self._worker = None

    def _start_worker(self) -> str:
        with self._worker_lock:
            if self._is_closed:
                raise TroupeError("the client is closed")
            if self._worker and not self._worker.is_alive():
                self._worker.end()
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

    async def _load(self, pipeline: Pipeline | StrPath, **options: object) -> Loaded:
        self._link.check()
        answer = self._loader.load(source_of(pipeline).request(**options))
        await self._waiter.until_done(answer)
        return accepted(answer.result())

    async def _prepare(
        self,
        pipeline: Pipeline | StrPath,
        workspace: StrPath | None,
        options: dict[str, str | None],
    ) -> messages.Submit:
        place = self._link.uplink.workspace(workspace)
        loaded = await self._load(pipeline, workspace=place, fleet=self._on_fleet, **options)
        worker = await self._worker_for(self._on_fleet)
        return messages.Submit(
            pipeline=loaded["pipeline"], workspace=loaded["workspace"], worker=worker
        )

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
        on_event: OnEvent | None = None,
        **options: Unpack[StartOptions],
    ) -> shapes.Result:
        """Starts it, and waits until it stops or waits for a person.

        Ctrl-C pauses it, and so does cancelling the call.
        """
        run = await self.start(pipeline, task, **options)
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
        on_row: Callable[[Row], object] | None = None,
        **options: Unpack[BatchOptions],
    ) -> Batch:
        """As `troupe batch`. With `on_row`, each row is passed to that and is not kept."""
        return await run_batch(self._link.uplink, self._waiter, pipeline, table, on_row, options)

    async def eval(
        self, pipeline: Pipeline | StrPath, cases: Table, **options: Unpack[EvalOptions]
    ) -> Eval:
        """As `troupe eval`."""
        return await run_eval(self._link.uplink, self._waiter, pipeline, cases, options)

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
