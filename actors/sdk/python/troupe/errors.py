"""What can go wrong. A run that fails is not an exception: see its result's `status`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .conversation import Outcome
    from .shapes import Cause

REMEDIES = {
    "run_budget": "pass a higher budget_usd to resume(), or to a conversation's turn()",
    "shared_budget": "raise it with `troupe budget set`",
    "unknown_budget": "make it with `troupe budget set`",
    "no_case": "then pass the pipeline to fork()",
    "missing_variable": "set it in os.environ, and make a new Client",
    "no_workers": "start one with `troupe worker`",
    "missing_tags": "start one that has them",
    "running": "call interrupt() before you change it",
    "turn_in_flight": "call wait(), respond(), resume() or interrupt()",
    "disk_full": "`troupe prune` deletes finished runs to make room",
}


def with_remedy(error: str, cause: Cause | None) -> str:
    return f"{error}; {REMEDIES[cause.kind]}" if cause and cause.kind in REMEDIES else error


class TroupeError(Exception):
    """`outcomes` has the turns that a conversation finished in the call that raised it."""

    cause: Cause | None = None  # the typed one, if the broker gave one

    def __init__(self, message: str, outcomes: Sequence[Outcome] = ()) -> None:
        super().__init__(message)
        self.outcomes = list(outcomes)


class NotInstalled(TroupeError):
    """There is no `troupe` program on PATH."""


class InvalidPipeline(TroupeError):
    """The pipeline is wrong, or a key or the workspace that it needs is missing."""


class Unreachable(TroupeError):
    """The broker cannot be reached, or refuses the key."""


class ProtocolError(TroupeError):
    """A message cannot be read, or cannot be sent as it is."""


class Refused(TroupeError):
    """The broker refused a request."""


class InvalidRequest(Refused, ValueError):
    """A value in the request is wrong, such as blank feedback."""


class BudgetExceeded(Refused):
    """The first model call of a turn does not fit the budget."""


class TurnInFlight(Refused):
    """The conversation is still on an earlier turn."""


class Closed(Refused):
    """The run or the conversation has ended."""


class TurnFailed(TroupeError):
    """A conversation's turn ended in an error, or the conversation was paused before its end."""


REFUSALS: dict[str | None, type[TroupeError]] = {
    "budget_exceeded": BudgetExceeded,
    "turn_in_flight": TurnInFlight,
    "closed": Closed,
    "invalid": InvalidRequest,
}


def error_of(
    code: str | None, text: str, cause: Cause | None, usual: type[TroupeError] = Refused
) -> TroupeError:
    error = REFUSALS.get(code, usual)(with_remedy(text, cause))
    error.cause = cause
    return error
