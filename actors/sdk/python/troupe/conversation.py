"""A run of one agent that stays open."""

import contextlib
import dataclasses
from collections.abc import AsyncGenerator
from typing import TypedDict, Unpack

from . import events, messages, shapes
from .attachments import Attach, upload
from .errors import TurnFailed, error_of, with_remedy
from .feed import Feed, Update
from .run import AsyncRun, OnEvent, to_nanousd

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


class PromptOptions(TypedDict, total=False):
    attach: Attach
    budget_usd: float | None
    timeout: float | None


class TurnOptions(PromptOptions, total=False):
    on_event: OnEvent | None


def _is_inner(event: events.Prompt | events.TurnStarted | events.PipelineStarted) -> bool:
    return "@" in (event.activation or "")


class _Ledger:
    """The outcomes of one prompt and of the turns after it, from their events."""

    def __init__(self, prompt: int, outcomes: list[Outcome]) -> None:
        self.outcomes = outcomes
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


class AsyncConversation(AsyncRun):
    """A turn that needs an approval waits until `respond` is called, here or elsewhere."""

    async def turn(self, prompt: str, **options: Unpack[TurnOptions]) -> Outcome:
        """One turn, which starts no other. `budget_usd` replaces the ceiling.

        Raises BudgetExceeded, TurnInFlight, Closed or TurnFailed.
        """
        return (await self._converse(prompt, "turn", **options))[0]

    def stream(self, prompt: str, **options: Unpack[PromptOptions]) -> AsyncGenerator[Update, None]:
        """As `turn`, but it yields the turn's events and streamed text."""
        return self._exchange(prompt, "turn", True, [], **options)

    async def run_loop(self, prompt: str, **options: Unpack[TurnOptions]) -> list[Outcome]:
        """That turn and those that follow, until no wakeup is left. It waits for no job."""
        return await self._converse(prompt, "no_wakeup", **options)

    async def run_event_loop(self, prompt: str, **options: Unpack[TurnOptions]) -> list[Outcome]:
        """That turn and those that follow, until neither a wakeup nor a job is left."""
        return await self._converse(prompt, "no_work", **options)

    async def _converse(
        self,
        prompt: str,
        until: shapes.Until,
        on_event: OnEvent | None = None,
        **options: Unpack[PromptOptions],
    ) -> list[Outcome]:
        outcomes: list[Outcome] = []
        updates = self._exchange(prompt, until, bool(on_event), outcomes, **options)
        await self._deliver(updates, on_event)
        return outcomes

    async def _exchange(
        self,
        prompt: str,
        until: shapes.Until,
        deltas: bool,
        outcomes: list[Outcome],
        attach: Attach = (),
        budget_usd: float | None = None,
        timeout: float | None = None,
    ) -> AsyncGenerator[Update, None]:
        """Sends the prompt, and yields what follows. It adds each turn that ends to `outcomes`."""
        prompt, attachments = await upload(self._link, prompt, attach)
        request = messages.Prompt(
            run=self.id,
            text=prompt,
            attachments=attachments,
            worker=await self._worker(),
            once=until == "turn",
            max_nanousd=to_nanousd(budget_usd),
        )
        feed = Feed(self._link, self.id, (await self._glance()).seq, deltas)
        with contextlib.closing(feed):
            id = (await self._client._order(request)).prompt
            ledger = _Ledger(id, outcomes)
            wait = messages.Show(until=until, past_approvals=True, prompt=id)
            async with contextlib.aclosing(self._follow(wait, feed, timeout)) as updates:
                async for update in updates:
                    yield update
                    ledger.note(update)
                    if ledger.outcomes and until == "turn":
                        break
        page = await self._glance(id)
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
            return
        error.outcomes = ledger.outcomes
        raise error

    async def history(self) -> list[shapes.ResultTurn]:
        """The turns since it began or was cleared, without those that failed or were refused."""
        return (await self.result()).turns

    async def last(self) -> shapes.ResultTurn | None:
        """Never a delegate's turn, which the history lists after the turn that it served."""
        return next((turn for turn in reversed(await self.history()) if not turn.parent), None)

    async def turns(self) -> int:
        return len(await self.history())

    async def total_cost_usd(self) -> float | None:
        return (await self._glance()).result.cost_usd

    async def session_id(self) -> str | None:
        """Of the backend, if it has sessions."""
        return (await self._glance()).result.session_id

    async def budget(self) -> Budget:
        result = (await self._glance()).result
        return Budget(result.max_usd, result.cost_usd, result.unconfirmed_usd, result.shared_budget)

    async def subscribe(self, *, deltas: bool = False) -> AsyncGenerator[Update, None]:
        """Every event from this call on, until the conversation is closed."""
        return self._until_closed(await self._glance(), deltas)

    async def _until_closed(
        self, start: messages.Result, deltas: bool
    ) -> AsyncGenerator[Update, None]:
        if start.result.status in ENDED:
            return
        with contextlib.closing(Feed(self._link, self.id, start.seq, deltas)) as feed:
            while True:
                async for update in feed.pump():
                    yield update
                    if isinstance(update, events.RunFinished) and update.status in ENDED:
                        return

    async def clear(self) -> None:
        """Forgets the history, the wakeup and the jobs. It refunds no budget."""
        await self._link.ask(messages.Clear(run=self.id), messages.Ok)

    async def close(self) -> None:
        """Ends it for good, and waits until its actor has let go."""
        await self._client._order(messages.Close(run=self.id, worker=await self._worker()))
        await self.wait()
