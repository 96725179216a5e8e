"""Every journal record.

Written by scripts/sync-protocol from common/protocol/. Do not edit.
"""

from . import shapes
from .codec import Event, Json, always, many


class RunStarted(Event, type="run_started"):
    name: str
    task: str
    workspace: str
    worker: str
    group: str | None = None
    key: str | None = None
    conversation: bool = False
    forked_from: str | None = None
    fingerprint: str | None = None
    ceilings: shapes.Ceilings | None = None
    batch_budgets: list[str] = many()
    pipeline: shapes.Pipeline
    attachments: list[shapes.Attachment] = many()
    inputs: Json = None
    default_task: bool = False
    batch: str | None = None
    batch_row: str | None = None
    caller: str | None = None
    metadata: Json = None
    replay: shapes.ReplaySource | None = None


class Prompt(Event, type="prompt"):
    source: shapes.PromptSource
    text: str
    job_id: str | None = None
    once: bool = False
    attachments: list[shapes.Attachment] = many()
    key: str | None = None


class TurnStarted(Event, type="turn_started"):
    after: int
    actor: str
    posting: shapes.Posting | None = None


class TurnResumed(Event, type="turn_resumed"):
    actor: str
    posting: shapes.Posting | None = None


class StepStarted(Event, type="step_started"):
    step: int


class CallReserved(Event, type="call_reserved"):
    reserved_nanousd: int | None = always(None)
    fallback: int = 0
    max_tokens: int = 0
    purpose: shapes.CallPurpose | None = None
    entries: int = 0
    held_tokens: int = 0
    sources: shapes.RequestSources | None = None


class ModelCall(Event, type="model_call"):
    call: int
    provider: str
    model: str
    usage: shapes.Usage | None = None
    cost_nanousd: int | None = always(None)
    unconfirmed_nanousd: int = 0
    lost: bool = False
    reply: shapes.Reply | None = None
    error: str | None = None
    fault: shapes.ProviderFault | None = None
    retry_ms: int = 0
    waits_out: bool = False
    falls_back: bool = False
    duration_ms: int = 0
    purpose: shapes.CallPurpose | None = None
    request_sha256: str | None = None
    too_long: bool = False


class BudgetWarning(Event, type="budget_warning"):
    budget: str | None = always(None)
    max_nanousd: int | None = always(None)
    spent_nanousd: int = always(0)
    text: str
    cause: shapes.Cause | None = None


class BudgetExceeded(Event, type="budget_exceeded"):
    budget: str | None = always(None)
    max_nanousd: int | None = always(None)
    spent_nanousd: int = always(0)
    text: str
    cause: shapes.Cause | None = None


class BudgetJoined(Event, type="budget_joined"):
    budget: str


class Decision(Event, type="decision"):
    step: int
    actions: list[shapes.Action] = always([])
    completed: bool = always(False)
    answer: str | None = None
    fault: str | None = None


class ApprovalRequested(Event, type="approval_requested"):
    id: str
    kind: shapes.ApprovalKind
    call_id: str | None = None
    tool: str | None = None
    arguments: Json = None
    text: str | None = None
    calls: list[shapes.PlannedCall] = many()
    caution: str | None = None
    first: int = 0
    count: int = 0
    choices: list[str] = many()
    elicitation: shapes.Elicitation | None = None


class ApprovalAnswered(Event, type="approval_answered"):
    id: str
    verdict: shapes.Verdict
    by: str
    text: str | None = None
    arguments: Json = None


class ApprovalVoided(Event, type="approval_voided"):
    id: str


class ToolStarted(Event, type="tool_started"):
    call_id: str
    tool: str
    arguments: str
    action: int = 0


class ToolFinished(Event, type="tool_finished"):
    call_id: str
    tool: str
    outcome: shapes.Outcome
    output: str
    done: bool = False
    duration_ms: int = 0
    attachments: list[shapes.Attachment] = many()
    action: int = 0


class Delegated(Event, type="delegated"):
    by: str
    action: int
    call_id: str
    text: str
    arguments: Json


class PipelineStarted(Event, type="pipeline_started"):
    after: int
    text: str
    inputs: Json = None


class LoopWarning(Event, type="loop_warning"):
    text: str


class Correction(Event, type="correction"):
    text: str


class ContextTrimmed(Event, type="context_trimmed"):
    keep_from: int
    pinned: int
    anchor: int
    dropped: int
    text: str
    summary: str | None = None
    call: int = 0


class ResultsShortened(Event, type="results_shortened"):
    first: int = always(0)
    last: int
    max_bytes: int = always(0)


class CommandStarted(Event, type="command_started"):
    pass


class Briefing(Event, type="briefing"):
    text: str


class SessionStarted(Event, type="session_started"):
    session_id: str


class TurnHalted(Event, type="turn_halted"):
    finish: shapes.Finish
    error: str | None = None
    cause: shapes.Cause | None = None
    reason: shapes.PauseReason | None = None


class TurnFinished(Event, type="turn_finished"):
    finish: shapes.Finish
    text: str
    error: str | None = None
    cut_short: bool = False
    began_tool: bool = False
    exit_status: int | None = None
    cause: shapes.Cause | None = None
    handoff: str | None = None


class Output(Event, type="output"):
    text: str
    messages: int


class Intermediate(Event, type="intermediate"):
    text: str
    messages: int


class TurnKept(Event, type="turn_kept"):
    after: int
    text: str
    workspace_id: str | None = None
    exit_status: int | None = None
    by: str | None = None
    handoff: str | None = None


class RoundStarted(Event, type="round_started"):
    place: str
    round: int


class RepeatEnded(Event, type="repeat_ended"):
    place: str
    round: int


class RouteTaken(Event, type="route_taken"):
    place: str
    label: str | None = always(None)


class ItemStarted(Event, type="item_started"):
    place: str
    after: int
    text: str
    is_json: bool = False
    long_list: shapes.LongList | None = None


class Joined(Event, type="joined"):
    place: str
    after: int
    message: int


class IsolatedStarted(Event, type="isolated_started"):
    place: str
    name: str


class ChangesSaved(Event, type="changes_saved"):
    place: str
    name: str
    version: int
    patch: shapes.Blob | None = None


class IsolatedFinished(Event, type="isolated_finished"):
    place: str
    name: str
    after: int
    text: str
    patch: shapes.Blob | None = None


class PatchChosen(Event, type="patch_chosen"):
    place: str
    name: str
    source: str


class WakeupScheduled(Event, type="wakeup_scheduled"):
    due: int
    prompt: str | None = None
    reason: str | None = None


class JobStarted(Event, type="job_started"):
    job_id: str
    command: str
    timeout_ms: int


class JobNoted(Event, type="job_noted"):
    job_id: str


class JobFinished(Event, type="job_finished"):
    job_id: str
    end: shapes.JobEnd
    exit_status: int | None = always(None)
    error: str | None = None
    output: str


class ErrandLeased(Event, type="errand_leased"):
    actor: str
    posting: shapes.Posting | None = None


class Notified(Event, type="notified"):
    event: int
    error: str | None = None


class Checkpoint(Event, type="checkpoint"):
    turns: int = always(0)
    messages: int = always(0)
    after: int
    title: str
    task_seq: int = 0
    edit_seq: int = 0
    cleared_at: int = 0
    worker: str
    spending: shapes.CheckpointSpending
    timers: shapes.CheckpointTimers
    outcome: shapes.CheckpointOutcome | None = None
    agents: list[shapes.CheckpointAgent] = many()
    unknown_outcomes: list[str] = many()
    jobs: int = 0
    briefing: str | None = None
    session_id: str | None = None
    in_session: bool = False


class Cleared(Event, type="cleared"):
    pass


class ActorDied(Event, type="actor_died"):
    cause: str


class LeaseEnded(Event, type="lease_ended"):
    cause: str
    in_line: bool = False


class WorkerChanged(Event, type="worker_changed"):
    worker: str


class RunFailing(Event, type="run_failing"):
    error: str
    cause: shapes.Cause | None = None


class RunStopping(Event, type="run_stopping"):
    status: shapes.RunStatus
    reason: shapes.PauseReason | None = None
    error: str | None = None
    cause: shapes.Cause | None = None


class RunPaused(Event, type="run_paused"):
    reason: shapes.PauseReason
    error: str | None = None
    cause: shapes.Cause | None = None


class RunResumed(Event, type="run_resumed"):
    worker: str
    rerun: bool = False
    ceilings: shapes.Ceilings | None = None
    pipeline: shapes.Pipeline | None = None
    inputs: Json = None
    clean: bool = False


class RunFinished(Event, type="run_finished"):
    status: shapes.RunStatus
    error: str | None = None
    cost_nanousd: int | None = always(None)
    unconfirmed_nanousd: int = 0
    cause: shapes.Cause | None = None
