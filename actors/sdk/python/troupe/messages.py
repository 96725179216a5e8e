"""Every message.

Written by scripts/sync-protocol from common/protocol/. Do not edit.
"""

from . import shapes
from .codec import Json, Message, always, many


class Welcome(Message, type="welcome"):
    revision: int = 0


class Ok(Message, type="ok"):
    prompt: int = 0
    warning: str | None = None
    cause: shapes.Cause | None = None


class Refused(Message, type="refused"):
    error: str
    code: shapes.Refusal | None = None
    cause: shapes.Cause | None = None


class Broken(Message, type="broken"):
    error: str
    cause: shapes.Cause | None = None


class Submit(Message, type="submit"):
    pipeline: shapes.Pipeline
    task: str | None = None
    fork: shapes.Fork | None = None
    workspace: str
    worker: str
    ceilings: shapes.Ceilings | None = None
    key: str | None = None
    rerun: bool = False
    batch_budgets: list[str] = many()
    fingerprint: str | None = None
    attachments: list[shapes.Attachment] = many()
    inputs: Json = None
    default_task: bool = False
    batch: str | None = None
    batch_row: str | None = None
    redo: bool = False
    caller: str | None = None
    metadata: Json = None
    replay: shapes.ReplaySource | None = None


class Resume(Message, type="resume"):
    worker: str
    rerun: bool = False
    max_nanousd: int | None = None
    pipeline: shapes.Pipeline | None = None
    only_offer: bool = False


class Prompt(Message, type="prompt"):
    text: str
    worker: str
    once: bool = False
    max_nanousd: int | None = None
    attachments: list[shapes.Attachment] = many()
    key: str | None = None


class Answer(Message, type="answer"):
    request: str
    verdict: shapes.Verdict
    by: str | None = None
    text: str | None = None
    arguments: str | None = None
    worker: str | None = None


class Interrupt(Message, type="interrupt"):
    worker: str | None = None


class Cancel(Message, type="cancel"):
    worker: str | None = None


class Close(Message, type="close"):
    worker: str | None = None


class Clear(Message, type="clear"):
    pass


class Show(Message, type="show"):
    wait: bool = False
    after: int = 0
    notified: bool = False
    brief: bool = False
    bare: bool = False
    outputs: int = 0
    conversation: int = 0
    turns: int = 0
    pending: int = 0
    until: shapes.Until | None = None
    past_approvals: bool = False
    each_rest: bool = False
    prompt: int = 0


class Result(Message, type="result"):
    result: shapes.Result
    more: bool = False
    seq: int
    run_seq: int
    is_conversation: bool = False
    last: shapes.OutcomeOfTurn | None = None
    prompt: shapes.OutcomeOfTurn | None = None
    worker: str | None = None
    held_back: bool = False
    max_nanousd: int | None = None
    undelivered: int = 0
    reached: bool = False
    earlier_turns: int = 0


class Recall(Message, type="recall"):
    pass


class Definition(Message, type="definition"):
    pipeline: shapes.Pipeline
    on_fleet: bool = False
    workspace: str


class ShowCall(Message, type="show_call"):
    number: int
    from_: int = 0


class CallInputs(Message, type="call_inputs"):
    agent: shapes.Agent
    briefing: str | None = None
    terms: shapes.RequestTerms
    sources: shapes.RequestSources | None = None
    sha256: str | None = None
    entries: list[shapes.Entry] = always([])
    more: bool = False


class List(Message, type="list"):
    prefix: str | None = None
    all: bool = False
    before: int = 0


class Runs(Message, type="runs"):
    runs: list[shapes.RunRow] = always([])
    more: bool = False


class Find(Message, type="find"):
    pipeline: shapes.Pipeline
    keys: list[str] = many()


class Found(Message, type="found"):
    runs: list[shapes.KeyedRun] = always([])


class History(Message, type="history"):
    after: int = 0


class Events(Message, type="events"):
    events: list[bytes] = always([])
    more: bool = False


class Approvals(Message, type="approvals"):
    prefix: str | None = None
    all: bool = False
    after: str | None = None


class Pending(Message, type="pending"):
    requests: list[shapes.ApprovalRow] = always([])
    more: bool = False


class BudgetSet(Message, type="budget_set"):
    terms: shapes.BudgetTerms


class BudgetReset(Message, type="budget_reset"):
    name: str


class BudgetShow(Message, type="budget_show"):
    name: str | None = None
    after: str | None = None


class Budgets(Message, type="budgets"):
    budgets: list[shapes.BudgetRow] = always([])
    more: bool = False


class SpendShow(Message, type="spend_show"):
    since: int = 0
    after: str | None = None


class Spend(Message, type="spend"):
    rows: list[shapes.SpendRow] = always([])
    more: bool = False


class ScoresSet(Message, type="scores_set"):
    scores: shapes.Scores


class ScoresShow(Message, type="scores_show"):
    batch: str


class Scored(Message, type="scored"):
    scores: shapes.Scores | None = None


class ScheduleSet(Message, type="schedule_set"):
    pipeline: shapes.Pipeline
    workspace: str
    worker: str
    fingerprint: str


class ScheduleServe(Message, type="schedule_serve"):
    schedules: list[shapes.ScheduleRef] = always([])
    worker: str


class ScheduleList(Message, type="schedule_list"):
    pass


class ScheduleRemove(Message, type="schedule_remove"):
    name: str


class Schedules(Message, type="schedules"):
    schedules: list[shapes.ScheduleRow] = always([])


class TickSkipped(Message, type="tick_skipped"):
    schedule: shapes.ScheduleRow


class Prune(Message, type="prune"):
    before: int
    from_: int = 0


class Pruned(Message, type="pruned"):
    runs: int = always(0)
    bytes: int = always(0)
    more: bool = False
    next: int = 0


class KeyAdd(Message, type="key_add"):
    name: str
    role: shapes.PeerRole
    public_key: str


class KeyRevoke(Message, type="key_revoke"):
    name: str


class KeyList(Message, type="key_list"):
    pass


class Keys(Message, type="keys"):
    keys: list[shapes.KeyRow] = always([])
    broker_key: str


class Upload(Message, type="upload"):
    blob: shapes.Blob
    offset: int = 0
    data: bytes | None = None


class Uploaded(Message, type="uploaded"):
    stored: int = always(0)


class Download(Message, type="download"):
    hash: str
    offset: int = 0


class Chunk(Message, type="chunk"):
    data: bytes


class Status(Message, type="status"):
    pass


class State(Message, type="state"):
    broker_pid: int
    on_demand: bool = False
    events: str
    seq: int = always(0)
    providers: list[shapes.ProviderRow] = many()
    workers: list[shapes.WorkerRow] = always([])
    actors: list[shapes.ActorRow] = always([])
    role: shapes.PeerRole | None = None


class Stop(Message, type="stop"):
    pass


class Heartbeat(Message, type="heartbeat"):
    name: str
    pid: int
    slots: int
    timeout_ms: int
    fleet: shapes.Offer | None = None
    actors: int = 0
    tenure: shapes.Tenure | None = None
    environment: str | None = None
    revision: int = 0


class Spawn(Message, type="spawn"):
    actor: str
    copy: str | None = None


class Kill(Message, type="kill"):
    actor: str


class Exited(Message, type="exited"):
    actor: str
    cause: str


class Farewell(Message, type="farewell"):
    pass


class Dismiss(Message, type="dismiss"):
    pass


class Hello(Message, type="hello"):
    pid: int


class Assign(Message, type="assign"):
    duty: shapes.Duty
    turn: int
    agent: shapes.Agent
    workspace: str
    protected: list[str] = many()
    secret_env: list[str] = many()
    lasting: bool = False
    session_id: str | None = None
    briefing: str | None = None
    earlier_briefing: str | None = None
    events: list[bytes] = many()
    recalled: list[shapes.Reply] = many()
    copy: shapes.PrivateCopy | None = None
    patch: shapes.Patch | None = None
    page: shapes.Page
    follows_cut_reply: bool = False
    replay: shapes.ReplayPosition | None = None
    first_call: shapes.Proceed | None = None
    seq: int = 0


class Fetch(Message, type="fetch"):
    from_: int
    excerpt_bytes: int = 0


class Page(Message, type="page"):
    entries: list[shapes.Entry] = always([])
    more: bool = False
    newly_compacted: bool = False


class Report(Message, type="report"):
    settle: shapes.Settlement | None = None
    decision: shapes.Decision | None = None
    result: shapes.ActionResult | None = None
    results: list[shapes.NumberedResult] = many()
    note: shapes.Note | None = None
    trim: int = 0
    shorten: shapes.Shortening | None = None
    chore: shapes.Chore | None = None
    session_id: str | None = None
    briefing: str | None = None
    question: shapes.ServerQuestion | None = None
    changes: shapes.Changes | None = None
    next: shapes.NextPrompt | None = None
    withdrawn: bool = False
    keeps: bool = False
    takes_assign: bool = False
    reserve: shapes.Reservation | None = None
    intent: bool = False
    action: int = 0
    permit: shapes.ForeignCall | None = None
    observed: shapes.ForeignCall | None = None
    awaits_answer: bool = False
    finish: shapes.TurnEnd | None = None
    release: bool = False
    revision: int = 0


class Proceed(Message, type="proceed"):
    call: int = 0
    attempt: int = 0
    fallback: int = 0
    max_tokens: int = 0
    gave_up: bool = False
    allowance_nanousd: int | None = None
    unwatched: bool = False
    pending: bool = False
    arguments: str | None = None
    instead: shapes.ActionResult | None = None
    is_recorded: bool = False
    together: list[shapes.ActionGrant] = many()
    verdict: shapes.Verdict | None = None
    script_reply: int = 0
    held_tokens: int = 0


class Halt(Message, type="halt"):
    pass


class Nudge(Message, type="nudge"):
    pass


class Inspect(Message, type="inspect"):
    job_id: str | None = None


class Jobs(Message, type="jobs"):
    next_id: str
    running: list[str] = many()
    account: str | None = None
    finished: bool = False


class Progress(Message, type="progress"):
    output: str


class Delta(Message, type="delta"):
    call: int
    offset: int = always(0)
    text: str
    agent: str | None = None
    reasoning: str | None = None


class WorkerJoined(Message, type="worker_joined"):
    worker: shapes.WorkerRow


class WorkerLeft(Message, type="worker_left"):
    worker: shapes.WorkerRow


class Summary(Message, type="summary"):
    seq: int = always(0)
    runs: int = always(0)
    workers: int = always(0)
    actors: int = always(0)


class Withdraw(Message, type="withdraw"):
    worker: str | None = None
    except_: list[str] = many()


class Stopping(Message, type="stopping"):
    pass


class Ping(Message, type="ping"):
    pass
