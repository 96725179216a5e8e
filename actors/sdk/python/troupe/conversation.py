"""A run of one agent that stays open."""

import contextlib
import dataclasses
from collections.abc import Iterator

from . import events, messages, shapes
from .errors import BudgetExceeded, Closed, TurnFailed
from .feed import Feed, Update
from .run import IsOver, OnEvent, Run, has_stopped, to_nanousd

ENDED = ("done", "cancelled")


@dataclasses.dataclass(kw_only=True)
class Outcome:
    """One turn. `source` and `prompt` say what started it, and an unknown cost is None."""

    source: shapes.PromptSource
    prompt: str
    finish: shapes.Finish = "interrupted"
    text: str = ""
    error: str | None = None
    steps: int = 0
    cost_usd: float | None = 0.0


@dataclasses.dataclass(frozen=True)
class Budget:
    """`max_usd` is the conversation's own ceiling, and `shared` a further one that it draws on."""

    max_usd: float | None
    spent_usd: float | None
    unconfirmed_usd: float | None
    shared: str | None


class _Ledger:
    """The outcomes of one prompt and of the turns after it, from their events."""

    def __init__(self, prompt: str) -> None:
        self.outcomes: list[Outcome] = []
        self._prompt = prompt
        self._open: Outcome | None = None
        self._costs: dict[int, int | None] = {}

    def note(self, event: Update) -> None:
        if isinstance(event, events.Prompt):
            if self.outcomes or (event.source, event.text) == ("user", self._prompt):
                self._open, self._costs = Outcome(source=event.source, prompt=event.text), {}
        elif self._open is None:
            return
        elif isinstance(event, events.ModelCall):
            self._costs[event.call] = event.cost_nanousd
        elif isinstance(event, events.Decision):
            self._open.steps += 1
        elif isinstance(event, events.TurnFinished):
            self.finish(event.finish, event.text, event.error)

    def finish(self, finish: shapes.Finish, text: str, error: str | None) -> None:
        if outcome := self._open:
            known = [cost for cost in self._costs.values() if cost is not None]
            outcome.cost_usd = sum(known) / 1e9 if len(known) == len(self._costs) else None
            outcome.finish, outcome.text, outcome.error = finish, text, error
            self.outcomes.append(outcome)
            self._open = None


class Conversation(Run):
    """A turn that needs an approval blocks until `respond` is called, here or elsewhere."""

    def turn(
        self,
        prompt: str,
        *,
        on_event: OnEvent | None = None,
        budget_usd: float | None = None,
        timeout: float | None = None,
    ) -> Outcome:
        """One turn, which starts no other. `budget_usd` replaces the ceiling.

        Raises BudgetExceeded, TurnInFlight, Closed or TurnFailed.
        """
        return self._converse(prompt, None, on_event, budget_usd, timeout)[0]

    def run_loop(
        self,
        prompt: str,
        *,
        on_event: OnEvent | None = None,
        budget_usd: float | None = None,
        timeout: float | None = None,
    ) -> list[Outcome]:
        """That turn and those that follow, until no wakeup is left. It waits for no job."""
        return self._converse(prompt, self._has_no_wakeup, on_event, budget_usd, timeout)

    def run_event_loop(
        self,
        prompt: str,
        *,
        on_event: OnEvent | None = None,
        budget_usd: float | None = None,
        timeout: float | None = None,
    ) -> list[Outcome]:
        """That turn and those that follow, until neither a wakeup nor a job is left."""
        return self._converse(prompt, has_stopped, on_event, budget_usd, timeout)

    def _has_no_wakeup(self, page: messages.Result) -> bool:
        if page.result.status != "sleeping" or page.held_back:
            return has_stopped(page)
        rows = self._link.ask(messages.List(prefix=self.id), messages.Runs).runs
        return not any(row.wakes for row in rows)

    def _converse(
        self,
        prompt: str,
        is_over: IsOver | None,
        on_event: OnEvent | None,
        budget_usd: float | None,
        timeout: float | None,
    ) -> list[Outcome]:
        """With no `is_over`, it ends with the first turn."""
        request = messages.Prompt(
            run=self.id,
            text=prompt,
            worker=self._worker(),
            once=is_over is None,
            max_nanousd=to_nanousd(budget_usd),
        )
        before = self._glance()
        ledger = _Ledger(prompt)
        with contextlib.closing(Feed(self._link, self.id, before.seq, bool(on_event))) as feed:
            self._link.ask(request, messages.Ok)
            updates = self._follow(is_over or has_stopped, feed, timeout)
            with contextlib.closing(updates):
                for update in updates:
                    if on_event:
                        on_event(update)
                    ledger.note(update)
                    if ledger.outcomes:
                        _check(ledger.outcomes)
                        if is_over is None:
                            return ledger.outcomes
        return self._conclude(ledger, before)

    def _conclude(self, ledger: _Ledger, before: messages.Result) -> list[Outcome]:
        page = self._glance()
        result, outcomes = page.result, ledger.outcomes
        if result.status in ("paused", "failed"):
            kind = BudgetExceeded if result.reason == "budget" else TurnFailed
            raise kind(result.error or f"the conversation is paused: {result.reason}", outcomes)
        if not outcomes and result.status in ENDED:
            raise Closed(f"conversation {self.id} was closed before the turn ended")
        if not outcomes:
            # It was cut short before an actor took it, so no event tells of a turn.
            if page.prompt and page.prompt.run_seq > before.run_seq:
                ledger.finish(page.prompt.finish, "", page.prompt.error)
            else:
                ledger.finish("interrupted", "", None)
            _check(outcomes)
        return outcomes

    @property
    def history(self) -> list[shapes.ResultTurn]:
        """The turns since it began or was cleared, without those that failed or were refused."""
        return self.result().turns

    @property
    def last(self) -> shapes.ResultTurn | None:
        return next(reversed(self.history), None)

    @property
    def turns(self) -> int:
        return len(self.history)

    @property
    def total_cost_usd(self) -> float | None:
        return self._glance().result.cost_usd

    @property
    def session_id(self) -> str | None:
        """Of the backend, if it has sessions."""
        return self._glance().result.session_id

    @property
    def budget(self) -> Budget:
        terms = self._link.ask(messages.Recall(run=self.id), messages.Definition).pipeline.budget
        page = self._glance()
        result, ceiling = page.result, page.max_nanousd
        max_usd = None if ceiling is None else ceiling / 1e9
        return Budget(
            max_usd, result.cost_usd, result.unconfirmed_usd, terms.shared if terms else None
        )

    def subscribe(self, *, deltas: bool = False) -> Iterator[Update]:
        """Every event from this call on, until the conversation is closed."""
        return self._until_closed(self._glance(), deltas)

    def _until_closed(self, start: messages.Result, deltas: bool) -> Iterator[Update]:
        if start.result.status in ENDED:
            return
        with contextlib.closing(Feed(self._link, self.id, start.seq, deltas)) as feed:
            while True:
                for update in feed.pump():
                    yield update
                    if isinstance(update, events.RunFinished) and update.status in ENDED:
                        return

    def clear(self) -> None:
        """Forgets the history, the wakeup and the jobs. It refunds no budget."""
        self._link.ask(messages.Clear(run=self.id), messages.Ok)

    def close(self) -> None:
        """Ends it for good, and waits until its actor has let go."""
        self._link.ask(messages.Close(run=self.id, worker=self._worker()), messages.Ok)
        self.wait()


def _check(outcomes: list[Outcome]) -> None:
    """Raises if the person's prompt was not taken. Later turns speak for themselves."""
    for first in outcomes[:1]:
        if first.finish == "budget" and not first.steps:
            raise BudgetExceeded(first.error or "budget exceeded", outcomes)
        if first.finish == "error":
            raise TurnFailed(first.error or "the turn failed", outcomes)
