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
}

interface RunRow {
  id: string;
  name: string;
  status: string;
  reason: string | null;
  task: string;
  turns: number;
  cost_usd: number | null;
  obstacle?: string;
  started: number;
  updated: number;
}

interface RunPage {
  runs: RunRow[];
  next: number | null;
  total: number;
  counts: Record<string, number>;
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
  answer?: { verdict: string; by: string; text?: string } | null;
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
}

interface Actor {
  pid: number;
  kind: string;
  run: string | null;
  agent: string;
  worker: string | null;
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

/** The further fields depend on the type. */
interface RunEvent {
  seq: number;
  run_seq: number;
  time: number;
  type: string;
  agent?: string;
  activation?: string;
  turn?: number;
  [field: string]: any;
}

interface Delta {
  call: number;
  offset: number;
  text: string;
}
