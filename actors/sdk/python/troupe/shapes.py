"""What messages and events are made of.

Written by scripts/sync-protocol from common/protocol/. Do not edit.
"""

from __future__ import annotations

from typing import Literal

from .codec import Json, Shape, always, many

Until = Literal["turn", "no_wakeup", "no_work"]
Refusal = Literal["budget_exceeded", "turn_in_flight", "closed", "invalid", "conflict"]
Tenure = Literal["detached", "draining"]
Duty = Literal["turn", "job", "notify"]
ChoreKind = Literal["wakeup", "start_job", "note_job"]
Api = Literal["openai-chat", "openai-responses", "anthropic"]
Trait = Literal["yes", "no"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
ToolKind = Literal["builtin", "command", "mcp", "delegate", "handoff"]
Preset = Literal["coder"]
ContextMode = Literal["compact", "trim"]
Reasoning = Literal["tools", "schema"]
StepKind = Literal[
    "agent",
    "sequence",
    "parallel",
    "repeat",
    "route",
    "for_each",
    "isolated",
    "apply",
]
OutputKind = Literal["output", "intermediate"]
RunStatus = Literal[
    "queued",
    "running",
    "waiting",
    "sleeping",
    "idle",
    "paused",
    "done",
    "failed",
    "cancelled",
]
PauseReason = Literal["interrupted", "budget", "no_worker", "outcome_unknown", "provider"]
Finish = Literal["done", "max_steps", "loop", "length", "refusal", "interrupted", "budget", "error"]
PromptSource = Literal["user", "feedback", "wakeup", "every", "job", "item"]
CauseKind = Literal[
    "run_budget",
    "shared_budget",
    "unknown_budget",
    "no_case",
    "invalid_reply",
    "invalid_arguments",
    "missing_variable",
    "no_workers",
    "missing_tags",
    "no_fit_worker",
    "private_run",
    "running",
    "ended",
    "turn_in_flight",
    "not_conversation",
    "unknown_key",
    "disk_full",
    "key_refused",
    "no_credit",
    "no_model",
    "unreachable",
    "bad_request",
    "call_failed",
    "provider",
]
Period = Literal["day", "month"]
ApprovalKind = Literal["reply", "tool", "plan", "question"]
Verdict = Literal["approve", "revise", "reject", "answer"]
JobEnd = Literal["exited", "failed", "cancelled", "lost"]
ProviderStateKind = Literal["down", "paced", "no_credit"]
PeerRole = Literal["worker", "operator", "approver", "observer", "caller"]
Role = Literal["user", "assistant", "tool"]
Stop = Literal["end", "tool_calls", "length", "refusal"]
Phase = Literal["commentary", "final_answer"]
MediaType = Literal["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"]
ProviderFault = Literal["outage", "unreachable", "rate_limit", "bad_reply", "no_credit", "no_model"]
CallPurpose = Literal["summary"]
Outcome = Literal["ok", "failed", "denied", "unknown"]


class Fork(Shape):
    run: str
    from_: str


class OutcomeOfTurn(Shape):
    finish: Finish
    error: str | None = None
    run_seq: int
    cause: Cause | None = None
    failed: bool = False
    code: Refusal | None = None


class ScheduleRef(Shape):
    name: str
    fingerprint: str


class SpendRow(Shape):
    start: int
    name: str
    runs: int = always(0)
    unpriced_runs: int = always(0)
    cost_nanousd: int = always(0)
    unconfirmed_nanousd: int = always(0)


class VariantScores(Shape):
    name: str
    passed: int = always(0)
    total: int = always(0)
    errors: int = always(0)
    unscored: int = always(0)
    interval_low: float | None = always(None)
    interval_high: float | None = always(None)
    cost_usd: float | None = always(None)
    judge_cost_usd: float | None = always(None)
    duration_ms: int = always(0)
    better: int = always(0)
    worse: int = always(0)


class CaseOutcome(Shape):
    passed: int = always(0)
    total: int = always(0)
    reason: str | None = None
    run: str | None = None


class CaseScores(Shape):
    label: str
    task: str
    differs: bool = always(False)
    variants: list[CaseOutcome] = always([])


class Scores(Shape):
    variants: list[VariantScores] = always([])
    cases: list[CaseScores] = always([])
    cases_left_out: int = always(0)
    case_count: int = always(0)
    repeats: int = always(0)
    has_judge: bool = always(False)


class KeyedRun(Shape):
    run: str | None = None
    status: RunStatus | None = None
    cause: Cause | None = None
    stale: bool = False


class Offer(Shape):
    workspace_id: str
    services: list[str] = many()
    tags: list[str] = many()
    variables: list[str] = many()


class Page(Shape):
    entries: list[Entry] = always([])
    more: bool = False
    newly_compacted: bool = False


class PrivateCopy(Shape):
    base: list[Blob] = many()
    version: int = 0
    patch: Blob | None = None


class ReplayPosition(Shape):
    recorded: Blob | None = None
    calls: int = 0


class NextPrompt(Shape):
    source: PromptSource
    text: str
    attachments: list[Attachment] = many()
    clears: bool = False


class ActionGrant(Shape):
    action: int
    arguments: str


class Proceed(Shape):
    call: int = 0
    attempt: int = 0
    fallback: int = 0
    max_tokens: int = 0
    gave_up: bool = False
    allowance_nanousd: int | None = None
    unwatched: bool = False
    pending: bool = False
    arguments: str | None = None
    instead: ActionResult | None = None
    is_recorded: bool = False
    together: list[ActionGrant] = many()
    verdict: Verdict | None = None
    script_reply: int = 0
    held_tokens: int = 0


class Settlement(Shape):
    call: int
    reply: Reply | None = None
    usage: Usage | None = None
    unbilled: bool = False
    error: str | None = None
    fault: ProviderFault | None = None
    retry_ms: int = 0
    retry_after_ms: int = 0
    duration_ms: int = 0
    purpose: CallPurpose | None = None
    request_sha256: str | None = None
    too_long: bool = False


class InputBound(Shape):
    input_tokens: int


class Reservation(Shape):
    step: int
    input_tokens: int
    fallbacks: list[InputBound] = many()
    purpose: CallPurpose | None = None
    entries: int = 0
    sources: RequestSources | None = None
    terms: RequestTerms | None = None


class Note(Shape):
    text: str
    loop: bool = False


class Shortening(Shape):
    before: int
    max_bytes: int = always(0)


class TurnEnd(Shape):
    finish: Finish
    text: str
    error: str | None = None
    cut_short: bool = False
    exit_status: int | None = None
    cause: CauseKind | None = None


class Chore(Shape):
    kind: ChoreKind
    text: str
    duration_ms: int = 0
    reason: str | None = None


class ForeignCall(Shape):
    call_id: str
    tool: str
    arguments: str
    result: ActionResult | None = None


class NumberedResult(Shape):
    action: int
    result: ActionResult


class ServerQuestion(Shape):
    text: str
    choices: list[str] = many()
    elicitation: Elicitation


class HeaderEnv(Shape):
    header: str
    variable: str


class Provider(Shape):
    name: str
    api: Api
    base_url: str
    api_key_env: str | None = None
    headers_env: list[HeaderEnv] = many()
    idle_timeout_ms: int
    retries: int
    requests_per_minute: int = 0
    max_concurrent: int = 0
    retries_set: bool = False
    patience_ms: int = 0
    api_key_command: list[str] = many()


class Rate(Shape):
    above_input_tokens: int = 0
    input: int
    cached_input: int
    cache_write: int
    output: int


class ScriptedCall(Shape):
    tool: str
    arguments: str


class ScriptedReply(Shape):
    text: str
    calls: list[ScriptedCall] = many()


class Script(Shape):
    replies: list[ScriptedReply] = many()


class Model(Shape):
    provider: Provider
    name: str
    rates: list[Rate] = many()
    max_tokens: int
    temperature: float | None = None
    is_list_price: bool = False
    context_window: int = 0
    output_limit: int = 0
    reasons: Trait | None = None
    takes_images: Trait | None = None
    takes_pdfs: Trait | None = None
    uncapped_reasoning: bool = False
    max_reasoning_tokens: int = 0
    least_max_tokens: int = 0
    effort: Effort | None = None
    request: str | None = None
    script: Script | None = None


class Sandbox(Shape):
    read_only: bool = False
    read: list[str] = many()
    write: list[str] = many()
    env: list[str] = many()
    network: bool = False
    off: bool = False
    max_processes: int = 0
    max_memory_mb: int = 0
    max_tmp_mb: int = 0
    max_file_mb: int = 0


class Command(Shape):
    argv: list[str]
    env: list[str] = many()
    idempotent: bool = False
    sandbox: Sandbox | None = None
    operands_from: int = 0


class Tool(Shape):
    name: str
    kind: ToolKind
    description: str | None = None
    parameters: str | None = None
    command: Command | None = None
    url: str | None = None
    headers_env: list[HeaderEnv] = many()
    idempotent: bool = False
    timeout_ms: int = 0
    target: str | None = None
    parallel: bool = False
    reuse: bool = False


class ClaudeCode(Shape):
    allowance_nanousd: int


class Input(Shape):
    name: str
    description: str | None = None
    schema: str | None = None
    is_file: bool = False
    default_value: str | None = None
    is_optional: bool = False


class SubPipeline(Shape):
    flow: Step
    inputs: list[Input] = many()
    task: str | None = None
    with_: str | None = None


class External(Shape):
    service: str
    idempotent: bool = False


class Agent(Shape):
    name: str
    timeout_ms: int
    tags: list[str] = many()
    approve: bool = False
    max_turns: int = 0
    keep_turns: int | None = None
    every_ms: int = 0
    model: Model | None = None
    plan: bool = False
    instructions: str | None = None
    reasoning: Reasoning | None = None
    tools: list[Tool] = many()
    allow: list[str] = many()
    deny: list[str] = many()
    sandbox: Sandbox | None = None
    max_steps: int = 0
    context_tokens: int = 0
    output_schema: str | None = None
    command: Command | None = None
    input_json: bool = False
    claude_code: ClaudeCode | None = None
    external: External | None = None
    preset: Preset | None = None
    fallbacks: list[Model] = many()
    has_templates: bool = False
    applies_patch: bool = False
    prompt: str | None = None
    may_fail: bool = False
    context: ContextMode | None = None
    pipeline: SubPipeline | None = None
    max_delegations: int = 0


class Step(Shape):
    kind: StepKind
    agent: str | None = None
    field: str | None = None
    equals: str | None = None
    max: int = 0
    goes_on: bool = False
    jobs: int = 0
    label: str | None = None
    yields: OutputKind | None = None
    steps: list[Step] = many()
    reads_exit: bool = False
    name: str | None = None


class PipelineBudget(Shape):
    max_nanousd: int | None = None
    warn_nanousd: int | None = None
    shared: str | None = None


class Notify(Shape):
    events: list[str]
    agent: Agent


class Webhook(Shape):
    secret_env: str


class Timing(Shape):
    cron: str | None = None
    tz: str | None = None
    every_ms: int = 0


class Schedule(Shape):
    timing: Timing
    task: str | None = None
    inputs: Json = None


class Triggers(Shape):
    webhook: Webhook | None = None
    schedule: Schedule | None = None


class Pipeline(Shape):
    name: str
    file: str | None = None
    agents: list[Agent]
    flow: Step
    budget: PipelineBudget | None = None
    notify: Notify | None = None
    protected: list[str] = many()
    expected_env: list[str] = many()
    secret_env: list[str] = many()
    inputs: list[Input] = many()
    task: str | None = None
    description: str | None = None
    triggers: Triggers | None = None


class Posting(Shape):
    worker: str
    name: str
    workspace_id: str


class RecordWakeupScheduled(Shape):
    due: int
    prompt: str | None = None
    reason: str | None = None


class LongList(Shape):
    message: int
    field: str


class CheckpointSpending(Shape):
    cost_nanousd: int = 0
    unconfirmed_nanousd: int = 0
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0
    unknown_costs: int = 0
    unknown_usages: int = 0
    ceilings: Ceilings
    warned: bool = False
    exceeded: bool = False


class CheckpointTimers(Shape):
    wakeup: RecordWakeupScheduled | None = None
    every_start: int = 0
    every_fired: int = 0
    every_due: int = 0
    once: bool = False
    held_back: bool = False
    unattended_turns: int = 0


class CheckpointOutcome(Shape):
    finish: Finish
    run_seq: int
    error: str | None = None
    cause: Cause | None = None
    unaffordable: bool = False


class CheckpointAgent(Shape):
    name: str
    workspace_id: str | None = None
    script_replies: int = 0


class Cause(Shape):
    kind: CauseKind
    name: str | None = None
    status: RunStatus | None = None
    tags: list[str] = many()
    periodic: bool = False


class Ceilings(Shape):
    max_nanousd: int | None = None
    batch: str | None = None


class BudgetTerms(Shape):
    name: str
    max_nanousd: int
    warn_nanousd: int | None = None
    per: Period | None = None
    remove_warning: bool = False
    remove_period: bool = False


class BudgetRow(Shape):
    name: str
    max_usd: float | None = always(None)
    warn_usd: float | None = always(None)
    per: Period | None = always(None)
    spent_usd: float | None = always(None)
    unconfirmed_usd: float | None = always(None)
    held_usd: float | None = always(None)
    left_usd: float | None = always(None)
    since: int = always(0)


class Elicitation(Shape):
    server: str
    form: Json = None
    url: str | None = None


class PlannedCall(Shape):
    call_id: str
    tool: str
    arguments: Json


class ApprovalRow(Shape):
    id: str
    run: str
    kind: ApprovalKind
    agent: str
    tool: str | None = always(None)
    arguments: Json = always(None)
    text: str | None = None
    calls: list[PlannedCall] = many()
    caution: str | None = None
    workspace: str
    time: int
    seq: int
    parent: str | None = None
    choices: list[str] = many()
    elicitation: Elicitation | None = None


class ResultOutput(Shape):
    agent: str
    kind: OutputKind
    text: str
    messages: int


class ResultMessage(Shape):
    role: Role
    agent: str | None = always(None)
    text: str
    attachments: list[Attachment] = many()


class ResultTurn(Shape):
    agent: str
    finish: Finish | None = always(None)
    steps: int = always(0)
    text: str
    cost_usd: float | None = always(None)
    input_tokens: int | None = always(None)
    cached_input_tokens: int | None = always(None)
    output_tokens: int | None = always(None)
    exit: int | None = None
    model: str | None = None
    summaries: int = 0
    parent: str | None = None
    handoff: str | None = None


class Patch(Shape):
    name: str
    blob: Blob | None = None
    finished: bool = False
    nested: bool = False


class Changes(Shape):
    version: int
    patch: Blob | None = None


class Result(Shape):
    id: str
    name: str
    status: RunStatus
    reason: PauseReason | None = always(None)
    error: str | None = always(None)
    output: str | None = always(None)
    data: Json = always(None)
    outputs: list[ResultOutput] = always([])
    conversation: list[ResultMessage] = many()
    turns: list[ResultTurn] = always([])
    cost_usd: float | None = always(None)
    unconfirmed_usd: float | None = always(None)
    session_id: str | None = always(None)
    pending: list[ApprovalRow] = always([])
    obstacle: str | None = None
    inputs: Json = None
    cause: Cause | None = None
    obstacle_cause: Cause | None = None
    max_usd: float | None = None
    patches: list[Patch] = many()
    shared_budget: str | None = None
    caller: str | None = None
    metadata: Json = None


class RunRow(Shape):
    id: str
    name: str
    status: RunStatus
    reason: PauseReason | None = always(None)
    task: str
    turns: int = always(0)
    cost_usd: float | None = always(None)
    unconfirmed_usd: float | None = always(None)
    obstacle: str | None = None
    obstacle_cause: Cause | None = None
    held_back: bool = False
    wakes: int = 0
    undelivered: int = 0
    worker: str | None = None
    seq: int
    started: int
    updated: int
    batch: str | None = None
    batch_row: str | None = None
    key: str | None = None
    caller: str | None = None
    metadata: Json = None


class ScheduleRow(Shape):
    name: str
    cron: str | None = always(None)
    tz: str | None = always(None)
    every_ms: int = 0
    served: bool = always(False)
    next: int
    last_run: str | None = always(None)
    last_tick: int = 0
    skipped: int = always(0)
    last_skipped: int = 0
    skip_reason: str | None = None
    fingerprint: str


class WorkerRow(Shape):
    name: str
    pid: int
    tags: list[str] = always([])
    slots: int = always(0)
    busy: int = always(0)
    workspace_id: str | None = None
    draining: bool = False
    silent_ms: int = 0


class ProviderRow(Shape):
    provider: str
    model: str
    state: ProviderStateKind
    error: str | None = None
    not_before: int = 0
    requests_per_minute: int = 0


class KeyRow(Shape):
    name: str
    role: PeerRole
    added: int


class ActorRow(Shape):
    pid: int
    kind: str
    run: str | None = always(None)
    agent: str
    worker: str | None = always(None)
    worker_pid: int = 0


class ReplayTurn(Shape):
    name: str
    recorded: Blob


class ReplaySource(Shape):
    turns: list[ReplayTurn] = many()
    blobs: list[Blob] = many()


class Blob(Shape):
    hash: str
    size: int


class Attachment(Shape):
    name: str
    media_type: MediaType
    blob: Blob
    width: int = 0
    height: int = 0


class RequestSources(Shape):
    servers: Blob | None = None
    prompt: Blob | None = None


class RequestTerms(Shape):
    fallback: int = 0
    max_tokens: int = 0
    held_tokens: int = 0


class Usage(Shape):
    input_tokens: int
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int
    reported_nanousd: int | None = None


class ToolCall(Shape):
    id: str
    name: str
    arguments: str


class ProviderState(Shape):
    origin: str
    data: str
    portable: bool = False
    binding: str | None = None


class Reply(Shape):
    text: str
    stop: Stop
    calls: list[ToolCall] = many()
    state: ProviderState | None = None
    phase: Phase | None = None
    cut_call: str | None = None


class Action(Shape):
    id: str
    tool: str
    arguments: str
    source: str | None = None
    digest: str | None = None
    fault: str | None = None


class Decision(Shape):
    step: int
    actions: list[Action] = always([])
    completed: bool = always(False)
    answer: str | None = None
    fault: str | None = None


class ActionResult(Shape):
    outcome: Outcome
    output: str
    done: bool = False
    duration_ms: int = 0
    attachments: list[Attachment] = many()


class Entry(Shape):
    id: int = 0
    role: Role
    text: str | None = None
    agent: str | None = None
    note: bool = False
    pinned: bool = False
    reply: Reply | None = None
    usage: Usage | None = None
    fallback: int = 0
    decision: Decision | None = None
    call_id: str | None = None
    is_error: bool = False
    done: bool = False
    attachments: list[Attachment] = many()
    shortened: bool = False
