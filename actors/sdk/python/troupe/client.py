"""A connection to a broker."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping
from typing import Self

from . import messages, shapes
from .attachments import Attach, upload
from .codec import Message
from .conversation import Conversation
from .errors import Refused, TroupeError
from .feed import Feed, Update
from .inputs import Inputs, add_inputs
from .link import Link
from .pipeline import Pipeline, source_of
from .program import PrivateWorker
from .run import OnEvent, Run, to_nanousd
from .uplink import StrPath, Uplink, new_id


class Client:
    """For the local broker, or with `broker` and `key` for a fleet's. Any thread may use it.

    They default to TROUPE_BROKER and TROUPE_KEY. Off a fleet it has a private worker, with this
    process's environment as it is at the first run, and its runs pause when it closes.
    """

    def __init__(self, broker: str | None = None, key: StrPath | None = None) -> None:
        self._link = Link(Uplink(broker, key))
        self._on_fleet = bool(self._link.uplink.broker)
        self._worker: PrivateWorker | None = None
        self._worker_lock = threading.Lock()
        self._link.open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self, *, detach: bool = False) -> None:
        """With `detach`, the private worker stays until its runs have stopped."""
        with self._worker_lock:
            if self._worker:
                self._worker.part("detached" if detach else "now")
            self._worker = None
            self._link.close()

    def _worker_for(self, on_fleet: bool) -> str:
        if on_fleet or self._link.uplink.is_remote:
            return "fleet"
        with self._worker_lock:
            self._link.check()
            if self._worker and not self._worker.is_alive():
                self._worker.part("now")
                self._worker = None
            env = {**self._link.uplink.environment(), "TROUPE_BROKER": ""}
            self._worker = self._worker or PrivateWorker(env)
            return self._worker.id

    def _order(self, request: Message) -> messages.Ok:
        """For a request that offers a worker."""
        request.variables = worker.variables if (worker := self._worker) else None
        return self._link.ask(request, messages.Ok)

    def _submit(self, request: messages.Submit, budget_usd: float | None) -> str:
        request.run = new_id()
        if budget_usd is not None:
            request.ceilings = shapes.Ceilings(max_nanousd=to_nanousd(budget_usd))
        self._order(request)
        return request.run

    def _prepare(
        self,
        pipeline: Pipeline | StrPath,
        workspace: StrPath | None,
        options: dict[str, str | None],
    ) -> messages.Submit:
        place = os.fspath(workspace or ".")
        options["workspace"] = place if self._on_fleet else os.path.abspath(place)
        flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
        definition, place = source_of(pipeline).check(self._link.uplink.environment(), *flags)
        worker = self._worker_for(self._on_fleet)
        return messages.Submit(pipeline=definition, workspace=place, worker=worker)

    def start(
        self,
        pipeline: Pipeline | StrPath,
        task: str | None = None,
        *,
        inputs: Inputs | None = None,
        attach: Attach = (),
        budget_usd: float | None = None,
        model: str | None = None,
        workspace: StrPath | None = None,
    ) -> Run:
        """Returns once the run is in the journal. With no task, it has the pipeline's own."""
        request = self._prepare(pipeline, workspace, {"for": "run", "model": model})
        text, request.attachments = upload(self._link, task or "", attach)
        request.default_task = task is None
        request.task = text or task
        add_inputs(self._link, request, inputs)
        return Run(self, self._submit(request, budget_usd), self._on_fleet)

    def run(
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
        """Starts it, and waits until it stops or waits for a person. Ctrl-C pauses it."""
        run = self.start(
            pipeline,
            task,
            inputs=inputs,
            attach=attach,
            budget_usd=budget_usd,
            model=model,
            workspace=workspace,
        )
        try:
            return run.wait(on_event=on_event)
        except KeyboardInterrupt:
            with contextlib.suppress(TroupeError):
                run.interrupt()
            raise

    def converse(
        self,
        pipeline: Pipeline | StrPath,
        *,
        agent: str | None = None,
        inputs: Inputs | None = None,
        budget_usd: float | None = None,
        model: str | None = None,
        workspace: StrPath | None = None,
    ) -> Conversation:
        """A new conversation. Name the `agent` if the pipeline has several."""
        options = {"for": "chat", "agent": agent, "model": model}
        request = self._prepare(pipeline, workspace, options)
        add_inputs(self._link, request, inputs)
        return Conversation(self, self._submit(request, budget_usd), self._on_fleet)

    def get_run(self, id: str) -> Run:
        """By its whole id."""
        return Run(self, id, self._link.ask(messages.Recall(run=id), messages.Definition).on_fleet)

    def get_conversation(self, id: str) -> Conversation:
        run = self.get_run(id)
        if not run._glance().is_conversation:
            raise Refused(f"run {id} is a pipeline, not a conversation")
        return Conversation(self, id, run._on_fleet)

    def runs(self, *, all: bool = False) -> Iterator[shapes.RunRow]:
        """Those that have not finished, or all; newest first."""
        before = 0
        while True:
            page = self._link.ask(messages.List(all=all, before=before), messages.Runs)
            yield from page.runs
            if not page.more:
                return
            before = page.runs[-1].seq

    def events(self, *, after: int = 0, deltas: bool = False) -> Iterator[Update]:
        """Of all runs, from after that `seq`, without end."""
        with contextlib.closing(Feed(self._link, None, after, deltas)) as feed:
            while True:
                yield from feed.pump()

    def pending(self) -> list[shapes.ApprovalRow]:
        """What waits for a person in any run, oldest first."""
        rows: list[shapes.ApprovalRow] = []
        while True:
            request = messages.Approvals(after=rows[-1].id if rows else None)
            page = self._link.ask(request, messages.Pending)
            rows += page.requests
            if not page.more:
                return sorted(rows, key=lambda row: row.seq)

    def respond(
        self,
        request: shapes.ApprovalRow,
        verdict: shapes.Verdict,
        text: str | None = None,
        *,
        arguments: Mapping[str, object] | None = None,
    ) -> Run:
        """As `Run.respond`. Returns the request's run."""
        run = self.get_run(request.run)
        run.respond(request, verdict, text, arguments=arguments)
        return run

    def status(self) -> messages.State:
        """The broker, its workers and their actors."""
        return self._link.ask(messages.Status(), messages.State)
