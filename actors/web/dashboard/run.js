// One run: its state and controls from its result, and all the rest from its events.
import { ApiError, follow, get, may, poll, send } from "./api.js";
import { Conversation } from "./conversation.js";
import { attempt, badge, el, empty, fill, form, show, stat } from "./dom.js";
import { drawFlow } from "./flow.js";
import { count, duration, isGoing, moment, money } from "./format.js";
import { RequestList } from "./request_list.js";
import { Story } from "./story.js";
import { drawTimeline } from "./timeline.js";

const REDRAW_MS = 100;

/** @param {Result} run */
function drawControls(run) {
  const controls = el("fieldset", "row");
  /** @param {string} verb @param {object} [body] */
  const order = (verb, body) =>
    attempt(controls, () => send("POST", `runs/${run.id}/${verb}`, body));
  const budget = el("input", {
    type: "number",
    min: "0",
    step: "any",
    class: "amount",
    placeholder: "New total, $",
    "aria-label": "The run's new budget, in dollars",
  });
  const rerun = run.reason === "outcome_unknown";
  function resume() {
    if (rerun && !confirm("A command may already have had effects. Run it again?")) return;
    order("resume", { rerun, budget_usd: budget.value ? Number(budget.value) : undefined });
  }
  function cancel() {
    if (confirm("Cancel this run for good? It cannot be resumed.")) order("cancel");
  }
  fill(
    controls,
    isGoing(run.status) && el("button", { click: () => order("interrupt") }, "Interrupt"),
    (run.status === "paused" || run.status === "failed") &&
      form(
        { class: "row" },
        resume,
        run.reason === "budget" && budget,
        el("button", "primary", rerun ? "Run it again" : "Resume"),
      ),
    !["done", "failed", "cancelled"].includes(run.status) &&
      el("button", { class: "danger", click: cancel }, "Cancel"),
  );
  return controls;
}

/** @param {Result} run @param {Me} me */
function drawHead(run, me) {
  const trouble = run.error ?? run.obstacle;
  return el(
    "div",
    "stack",
    el(
      "div",
      "row",
      el("h1", {}, run.name),
      badge(run.status, run.reason),
      el("code", "dim grow", run.id),
      may(me, "operator") && drawControls(run),
    ),
    trouble && el("p", run.status === "failed" ? "notice trouble" : "notice", trouble),
  );
}

/** @param {Result} run @param {Story} story @param {number} now */
function drawStats(run, story, now) {
  const calls = [...story.turns.values()].flatMap((turn) => [...turn.calls.values()]);
  /** @param {"input" | "output"} kind */
  const tokens = (kind) => count(calls.reduce((sum, call) => sum + call[kind], 0));
  const unconfirmed =
    run.unconfirmed_usd > 0 && el("small", {}, ` + ${money(run.unconfirmed_usd)} unconfirmed`);
  return el(
    "dl",
    "stats",
    stat("Cost", money(run.cost_usd), unconfirmed),
    stat("Time", duration(now - story.start)),
    stat("Turns", count(story.turns.size)),
    stat("Tokens in / out", `${tokens("input")} / ${tokens("output")}`),
    stat("Started", moment(story.start)),
  );
}

/** @param {string} title @param {HTMLElement} body */
function panel(title, body) {
  return el("section", "card stack", el("h2", {}, title), body);
}

/** @param {Visit} visit */
export function runPage(visit) {
  const { me, id, signal } = visit;
  const [story, conversation] = [new Story(), new Conversation()];
  const [head, stats, timeline] = [el("div"), el("div"), el("div")];
  const requests = new RequestList(visit);
  const flow = el("div", { class: "flow", tabindex: "0", role: "region", "aria-label": "Flow" });
  const page = el(
    "div",
    "stack",
    head,
    stats,
    requests.element,
    panel("Flow", flow),
    el("div", "columns", panel("Conversation", conversation.element), panel("Timeline", timeline)),
  );
  /** @type {Result | undefined} */
  let run;
  let [seq, timer] = [0, 0];

  function draw() {
    clearTimeout(timer);
    timer = 0;
    conversation.settle();
    const [known, pipeline] = [run, story.pipeline];
    if (!known || !pipeline) return;
    const now = isGoing(known.status) ? Math.max(Date.now(), story.latest) : story.latest;
    const look = [seq, known.status, known.cost_usd, Math.floor(now / 1000)];
    show(flow, [seq, known.status], () => drawFlow(story, pipeline, known.status));
    show(stats, look, () => drawStats(known, story, now));
    show(timeline, look, () => drawTimeline(story, now));
  }
  const redraw = () => (timer ||= setTimeout(draw, REDRAW_MS));

  // Asking for a run that has ended makes the broker replay it, so events say when to ask.
  const refresh = poll(signal, 30000, async () => {
    try {
      /** @type {Result} */
      const latest = (run = await get(`runs/${id}?detail=bare`, signal));
      show(head, [latest.status, latest.reason, latest.error, latest.obstacle], () =>
        drawHead(latest, me),
      );
      draw();
      // Not before the figures above them are drawn, which would move them.
      if (story.pipeline) await requests.update(latest.pending);
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
      fill(
        page,
        empty(
          "There is no such run",
          "It may have been pruned. ",
          el("a", { href: "/" }, "Show all runs"),
        ),
      );
    }
  });
  /** @param {RunEvent} event */
  function onEvent(event) {
    seq = event.seq;
    story.add(event);
    conversation.add(event);
    refresh();
    redraw();
  }
  follow(id, signal, onEvent, (delta) => {
    conversation.stream(delta);
    redraw();
  });
  const clock = setInterval(() => run && isGoing(run.status) && draw(), 1000);
  signal.addEventListener("abort", () => clearInterval(clock));
  return page;
}
