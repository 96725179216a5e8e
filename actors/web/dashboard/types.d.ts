// What the dashboard reads of the API. ../openapi.json is the reference.

type Role = "observer" | "approver" | "operator";

interface Me {
  name: string;
  role: Role;
}

/** What the shell gives a page. The signal fires when the page is left. */
interface Visit {
  me: Me;
  id: string;
  signal: AbortSignal;
  open(address: string): void;
  /** The same, in place of this page in the history. */
  redirect(address: string): void;
  setTitle(title: string): void;
}

interface Cause {
  kind: string;
  name?: string;
  status?: string;
  tags?: string[];
  periodic?: boolean;
}

interface RunRow {
  id: string;
  name: string;
  status: string;
  reason: string | null;
  task: string;
  turns: number;
  cost_usd: number | null;
  unconfirmed_usd: number;
  obstacle?: string;
  batch?: string;
  batch_row?: string;
  started: number;
  updated: number;
}

interface RunPage {
  runs: RunRow[];
  next: number | null;
  total: number;
  counts: Record<string, number>;
  cost_usd: number | null;
  complete: boolean;
}

interface Result {
  id: string;
  name: string;
  status: string;
  reason: string | null;
  error: string | null;
  obstacle?: string;
  cost_usd: number | null;
  unconfirmed_usd: number;
  pending: Approval[];
  cause?: Cause;
  obstacle_cause?: Cause;
  max_usd?: number;
}

interface Approval {
  id: string;
  run: string;
  kind: "reply" | "tool" | "plan" | "question";
  parent?: string;
  choices?: string[];
  elicitation?: { server: string; form?: { properties?: unknown }; url?: string };
  agent: string;
  tool: string | null;
  arguments: unknown;
  text?: string;
  calls?: { tool: string; arguments: unknown }[];
  caution?: string;
  workspace: string;
  time: number;
  seq: number;
  url: string;
  name?: string;
  task?: string;
  state?: "open" | "answered" | "void";
  run_status?: string;
  answer?: { verdict: string; by: string; text?: string; time?: number; arguments?: unknown } | null;
}

interface ApprovalPage {
  approvals: Approval[];
  next: string | null;
}

interface Budget {
  name: string;
  max_usd: number;
  warn_usd: number | null;
  per: string | null;
  spent_usd: number;
  unconfirmed_usd: number;
  held_usd: number;
  left_usd: number;
}

interface Sum {
  runs: number;
  unpriced_runs: number;
  unconfirmed_usd: number;
  cost_usd: number;
}

interface Spend {
  periods: (Sum & { start: number })[];
  pipelines: (Sum & { name: string })[];
}

interface WorkerRow {
  name: string;
  pid: number;
  tags: string[];
  slots: number;
  busy: number;
  workspace_id?: string;
  draining?: boolean;
  silent_ms?: number;
}

interface ProviderRow {
  provider: string;
  model: string;
  state: string;
  error?: string;
  not_before?: number;
  requests_per_minute?: number;
}

interface Actor {
  pid: number;
  kind: string;
  run: string | null;
  agent: string;
  worker: string | null;
  worker_pid?: number;
}

interface Step {
  kind: string;
  agent?: string;
  steps?: Step[];
  field?: string;
  equals?: string;
  max?: number;
  jobs?: number;
  label?: string;
  name?: string;
}

interface Pipeline {
  file?: string;
  flow: Step;
  agents: {
    name: string;
    model?: { name: string };
    claude_code?: object;
    applies_patch?: boolean;
    external?: object;
    pipeline?: object;
  }[];
}

interface InputSchema {
  type?: string;
  enum?: unknown[];
  default?: unknown;
  description?: string;
}

interface Publication {
  name: string;
  description: string | null;
  input_schema: { properties: Record<string, InputSchema>; required: string[] };
  needs_task: boolean;
  conversations: boolean;
}

interface Schedule {
  name: string;
  cron: string | null;
  tz: string | null;
  every_ms?: number;
  served: boolean;
  next: number;
  last_run: string | null;
  last_tick?: number;
  skipped: number;
  skip_reason?: string;
}

interface Attachment {
  name: string;
  media_type: string;
  blob: { size: number };
}

type Markdown = [name: string, attribute: string | number | null, ...(string | Markdown)[]];

interface StoryNode {
  id: number;
  parent?: number;
  kind: string;
  start: number;
  end?: number;
  number?: number;
  request?: number;
  label?: string;
  state?: string;
  place?: string;
  text?: string;
  markdown?: Markdown;
  reasoning?: string;
  error?: string;
  handoff?: string;
  fallback?: boolean;
  retry_ms?: number;
  preview?: string;
  arguments?: string;
  writes?: string;
  attachments?: Attachment[];
  cost_nanousd?: number;
  unconfirmed_nanousd?: number;
  unpriced_calls?: number;
  input_tokens?: number;
  output_tokens?: number;
}

interface StoryPage {
  seq: number;
  conversation: boolean;
  nodes: StoryNode[];
  pipeline?: Pipeline;
}

interface Delta {
  call: number;
  offset: number;
  text: string;
}

interface VariantScores {
  name: string;
  passed: number;
  total: number;
  errors: number;
  unscored: number;
  interval_low: number;
  interval_high: number;
  cost_usd: number | null;
  judge_cost_usd: number | null;
  duration_ms: number;
  better: number;
  worse: number;
}

interface CaseOutcome {
  passed: number;
  total: number;
  reason?: string;
  run?: string;
}

interface Scores {
  variants: VariantScores[];
  cases: { label: string; task: string; differs: boolean; variants: CaseOutcome[] }[];
  cases_left_out: number;
  case_count: number;
  repeats: number;
  has_judge: boolean;
}
