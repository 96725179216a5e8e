"""One run on the broker."""

from __future__ import annotations

import contextlib
import getpass
import math
import os
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import TYPE_CHECKING

from . import messages, shapes
from .errors import with_remedy
from .exact_json import json_text
from .feed import Feed, Update
from .inputs import Inputs, add_inputs
from .link import expect
from .pipeline import Pipeline, source_of
from .uplink import StrPath

if TYPE_CHECKING:
    from .client import Client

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


class Run:
    """A handle with no state of its own: each method asks the broker."""

    def __init__(self, client: Client, id: str, on_fleet: bool) -> None:
        self.id = id
        self._client, self._link, self._on_fleet = client, client._link, on_fleet

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    def _worker(self) -> str:
        return self._client._worker_for(self._on_fleet)

    def _glance(self, prompt: int = 0) -> messages.Result:
        return self._link.ask(messages.Show(run=self.id, bare=True, prompt=prompt), messages.Result)

    def result(self) -> shapes.Result:
        """As it stands now."""
        page = self._link.ask(messages.Show(run=self.id), messages.Result)
        whole = page.result
        while page.more:
            request = messages.Show(
                run=self.id,
                outputs=len(whole.outputs),
                conversation=len(whole.conversation),
                turns=len(whole.turns),
                pending=len(whole.pending),
            )
            page = self._link.ask(request, messages.Result)
            whole.outputs += page.result.outputs
            whole.conversation += page.result.conversation
            whole.turns += page.result.turns
            whole.pending += page.result.pending
        whole.error = whole.error and with_remedy(whole.error, whole.cause)
        whole.obstacle = whole.obstacle and with_remedy(whole.obstacle, whole.obstacle_cause)
        return whole

    def _follow(
        self, request: messages.Show, feed: Feed | None, timeout: float | None
    ) -> Generator[Update, None, None]:
        """Until the run has reached what the request asks for. It closes the feed."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        request.run, request.wait, request.notified, request.bare = self.id, True, True, True
        try:
            while True:
                answer = self._link.request(request)
                if feed:
                    answer.add_done_callback(lambda _: feed.bell.ring())
                while not answer.done():
                    if (left := deadline - time.monotonic()) <= 0:
                        raise TimeoutError(f"run {self.id} is still going after {timeout} s")
                    if feed:
                        yield from feed.pump(left)
                    else:
                        with contextlib.suppress(TimeoutError):
                            answer.result(min(left, 3600))
                page = expect(messages.Result, answer.result())
                if feed:
                    yield from feed.pump(0)
                    yield from feed.catch_up()
                # Whoever took those events may have answered a request, and set it going again.
                if self._glance().run_seq == page.run_seq:
                    return
        finally:
            self._link.forget(request)
            if feed:
                feed.close()

    def events(
        self,
        *,
        after: int = 0,
        deltas: bool = False,
        stay: bool = False,
        timeout: float | None = None,
    ) -> Iterator[Update]:
        """Every event after that `seq`, once and in order, for as long as `wait` would wait.

        With `deltas`, streamed text comes too, though some of that may be missed.
        """
        feed = Feed(self._link, self.id, after, deltas)
        yield from self._follow(messages.Show(until="no_work", past_approvals=stay), feed, timeout)

    def wait(
        self, *, on_event: OnEvent | None = None, stay: bool = False, timeout: float | None = None
    ) -> shapes.Result:
        """Until it stops or waits for a person. With `stay`, it waits for their answer too.

        After a TimeoutError the run goes on.
        """
        feed = Feed(self._link, self.id, 0, deltas=True) if on_event else None
        until = messages.Show(until="no_work", past_approvals=stay)
        for update in self._follow(until, feed, timeout):
            if on_event:
                on_event(update)
        return self.result()

    def pending(self) -> list[shapes.ApprovalRow]:
        return self.result().pending

    def respond(
        self,
        request: shapes.ApprovalRow | str,
        verdict: shapes.Verdict,
        text: str | None = None,
        *,
        arguments: Mapping[str, object] | None = None,
    ) -> None:
        """`text` is the feedback or the reason. `arguments` replace those of an approved call."""
        answer = messages.Answer(
            run=self.id,
            request=request if isinstance(request, str) else request.id,
            verdict=verdict,
            by=None if self._link.uplink.is_remote else _user(),
            text=text,
            arguments=None if arguments is None else json_text(dict(arguments)),
            worker=self._worker(),
        )
        self._client._order(answer)

    def interrupt(self) -> None:
        """Pauses a run. In a conversation it ends only the turn."""
        self._link.ask(messages.Interrupt(run=self.id), messages.Ok)

    def cancel(self) -> None:
        self._client._order(messages.Cancel(run=self.id, worker=self._worker()))

    def resume(self, *, budget_usd: float | None = None, rerun: bool = False) -> None:
        """`rerun` runs again what has an unknown outcome."""
        request = messages.Resume(
            run=self.id, worker=self._worker(), rerun=rerun, max_nanousd=to_nanousd(budget_usd)
        )
        self._client._order(request)

    def fork(
        self,
        from_agent: str,
        *,
        pipeline: Pipeline | StrPath | None = None,
        inputs: Inputs | None = None,
        budget_usd: float | None = None,
    ) -> Run:
        """A new run that keeps the turns before that participant's, and does the rest anew."""
        recalled = self._link.ask(messages.Recall(run=self.id), messages.Definition)
        definition = recalled.pipeline
        if pipeline is not None:
            env = self._link.uplink.environment()
            env["TROUPE_BROKER"] = "local" if self._on_fleet else ""
            definition, _ = source_of(pipeline).check(env)
        request = messages.Submit(
            pipeline=definition,
            fork=shapes.Fork(run=self.id, from_=from_agent),
            workspace=recalled.workspace,
            worker=self._worker(),
        )
        add_inputs(self._link, request, inputs)
        return Run(self._client, self._client._submit(request, budget_usd), self._on_fleet)
