"""Run troupe pipelines from Python, and serve functions as participants and tools."""

from . import events, shapes
from .attachments import File
from .batches import Batch, Eval, Row
from .blocking import Client, Conversation, Run
from .client import AsyncClient
from .codec import Event
from .conversation import AsyncConversation, Budget, Outcome
from .errors import (
    BudgetExceeded,
    Closed,
    InvalidPipeline,
    InvalidRequest,
    NotInstalled,
    ProtocolError,
    Refused,
    TroupeError,
    TurnFailed,
    TurnInFlight,
    Unreachable,
)
from .feed import Update
from .functions import Halted, Participant, Turn, participant
from .messages import Delta
from .pipeline import (
    Pipeline,
    PipelineBuilder,
    agent,
    apply,
    command,
    external,
    for_each,
    isolated,
    mcp,
    parallel,
    repeat,
    route,
    sub_pipeline,
)
from .results import parse
from .run import AsyncRun
from .service import Service, serve, serving
from .shapes import ApprovalRow, Result
from .testing import Difference, Replay, replay, script
from .tool_server import serving_tools
from .tools import Tool, serve_tools, tool

__all__ = [
    "ApprovalRow",
    "AsyncClient",
    "AsyncConversation",
    "AsyncRun",
    "Batch",
    "Budget",
    "BudgetExceeded",
    "Client",
    "Closed",
    "Conversation",
    "Delta",
    "Difference",
    "Eval",
    "Event",
    "File",
    "Halted",
    "InvalidPipeline",
    "InvalidRequest",
    "NotInstalled",
    "Outcome",
    "Participant",
    "Pipeline",
    "PipelineBuilder",
    "ProtocolError",
    "Refused",
    "Replay",
    "Result",
    "Row",
    "Run",
    "Service",
    "Tool",
    "TroupeError",
    "Turn",
    "TurnFailed",
    "TurnInFlight",
    "Unreachable",
    "Update",
    "agent",
    "apply",
    "command",
    "events",
    "external",
    "for_each",
    "isolated",
    "mcp",
    "parallel",
    "parse",
    "participant",
    "repeat",
    "replay",
    "route",
    "script",
    "serve",
    "serve_tools",
    "serving",
    "serving_tools",
    "shapes",
    "sub_pipeline",
    "tool",
]
