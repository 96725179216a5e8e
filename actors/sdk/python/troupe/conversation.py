"""A run of one agent that stays open."""

import contextlib
import dataclasses
from collections.abc import Iterator

from . import events, messages, shapes
from .attachments import Attach, upload
from .errors import TurnFailed, error_of, with_remedy
from .feed import Feed, Update
from .run import OnEvent, Run, to_nanousd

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


def _is_inner(event: events.Prompt | events.TurnStarted | events.PipelineStarted) -> bool:
    return "@" in (event.activation or "")


class _Ledger:
    """The outcomes of one prompt and of the turns after it, from their events."""

    def __init__(self, prompt: int) -> None:
        self.outcomes: list[Outcome] = []
        self._prompt = prompt
        self._open: Outcome | None = None
        self._costs: dict[int, int | None] = {}
        # The turns of delegates and sub-pipelines, which add to an outcome only their cost.
        self._inner_turns: set[int] = set()

    def note(self, event: Update) -> None:
        if isinstance(event, events.TurnStarted | events.PipelineStarted):
            if _is_inner(event):
                self._inner_turns.add(event.run_seq)
        elif isinstance(event, events.Prompt) and not _is_inner(event):
            if self.outcomes or event.run_seq == self._prompt:
                self._open, self._costs = Outcome(source=event.source, prompt=event.text), {}
        elif self._open is None:
            return
        elif isinstance(event, events.ModelCall):
            self._costs[event.call] = event.cost_nanousd
        elif isinstance(event, events.Decision) and event.turn not in self._inner_turns:
            self._open.steps += 1
        elif isinstance(event, events.TurnFinished):
            if event.handoff or event.turn in self._inner_turns:
                return
            self.finish(
                event.finish, event.text, event.error and with_remedy(event.error, event.cause)
            )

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
        attach: Attach = (),
        on_event: OnEvent | None = None,
        budget_usd: float | None = None,
        timeout: float | None = None,
    ) -> Outcome:
        """One turn, which starts no other. `budget_usd` replaces the ceiling.

        Raises BudgetExceeded, TurnInFlight, Closed or TurnFailed.
        """
        return self._converse(prompt, attach, "turn", on_event, budget_usd, timeout)[0]

    def run_loop(
        self,
        prompt: str,
        *,
        attach: Attach = (),
        on_event: OnEvent | None = None,
        budget_usd: float | None = None,
        timeout: float | None = None,
    ) -> list[Outcome]:
        """That turn and those that follow, until no wakeup is left. It waits for no job."""
        return self._converse(prompt, attach, "no_wakeup", on_event, budget_usd, timeout)

    def run_event_loop(
        self,
        prompt: str,
        *,
        attach: Attach = (),
        on_event: OnEvent | None = None,
        budget_usd: float | None = None,
        timeout: float | None = None,
    ) -> list[Outcome]:
        """That turn and those that follow, until neither a wakeup nor a job is left."""
        return self._converse(prompt, attach, "no_work", on_event, budget_usd, timeout)

    def _converse(
        self,
        prompt: str,
        attach: Attach,
        until: shapes.Until,
        on_event: OnEvent | None,
        budget_usd: float | None,
        timeout: float | None,
    ) -> list[Outcome]:
        prompt, attachments = upload(self._link, prompt, attach)
        request = messages.Prompt(
            run=self.id,
            text=prompt,
            attachments=attachments,
            worker=self._worker(),
            once=until == "turn",
            max_nanousd=to_nanousd(budget_usd),
        )
        feed = Feed(self._link, self.id, self._glance().seq, bool(on_event))
        with contextlib.closing(feed):
            id = self._client._order(request).prompt
            ledger, wait = _Ledger(id), messages.Show(until=until, past_approvals=True, prompt=id)
            with contextlib.closing(self._follow(wait, feed, timeout)) as updates:
                for update in updates:
                    if on_event:
                        on_event(update)
                    ledger.note(update)
                    if ledger.outcomes and until == "turn":
                        break
        page = self._glance(id)
        end, result = page.prompt, page.result
        if end and not ledger.outcomes and end.code != "closed":
            # It was cut short before an actor took it, so no event tells of a turn.
            ledger.finish(end.finish, "", end.error)
        if end and end.failed:
            error = error_of(end.code, end.error or "the turn failed", end.cause, TurnFailed)
        elif result.status in ("paused", "failed") and not (end and until == "turn"):
            code = "budget_exceeded" if result.reason == "budget" else None
            why = result.error or f"the conversation is paused: {result.reason}"
            error = error_of(code, why, result.cause, TurnFailed)
        else:
            return ledger.outcomes
        error.outcomes = ledger.outcomes
        raise error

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
        result = self._glance().result
        return Budget(result.max_usd, result.cost_usd, result.unconfirmed_usd, result.shared_budget)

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
        self._client._order(messages.Close(run=self.id, worker=self._worker()))
        self.wait()
