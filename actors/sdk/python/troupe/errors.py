"""What can go wrong. A run that fails is not an exception: see its result's `status`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .conversation import Outcome


class TroupeError(Exception):
    """`outcomes` has the turns that a conversation finished in the call that raised it."""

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
    """The conversation has ended for good."""


class TurnFailed(TroupeError):
    """A conversation's turn ended in an error, or the conversation was paused before its end."""
