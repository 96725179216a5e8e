// A run's conversation, which grows as its events and its streamed text arrive.
import { badge, el, fill, visible } from "./dom.js";
import { duration, moment, VERDICTS } from "./format.js";
import { parse } from "./json.js";
import { drawArguments } from "./request.js";
import { reveal, revealJson } from "./reveal.js";

const ENTRIES_MAX = 500;
const encoder = new TextEncoder();

/** @type {Record<string, string>} */
const SOURCES = { user: "Prompt", wakeup: "Wakeup", every: "Wakeup", job: "A job ended" };

/** One line for each of these. @type {Record<string, (event: RunEvent) => string | false>} */
const NOTES = {
  approval_answered: (e) =>
    `${e.by} ${VERDICTS[e.verdict]} the request of ${e.agent}${e.text ? `: ${e.text}` : ""}`,
  budget_warning: (e) => e.text,
  loop_warning: (e) => `${e.agent} was warned of a loop`,
  correction: (e) => `${e.agent} was corrected: ${e.text}`,
  context_trimmed: (e) => `The context of ${e.agent} was ${e.call ? "summarised" : "trimmed"}`,
  results_shortened: (e) =>
    `Results of ${e.agent} were ${e.max_bytes ? "shortened" : "blanked"} to fit its context`,
  round_started: (e) => `Round ${e.round}`,
  route_taken: (e) => `Routed to ${e.label ?? "the default"}`,
  wakeup_scheduled: (e) => `Wakes at ${moment(e.due)}${e.reason ? `: ${e.reason}` : ""}`,
  job_started: (e) => `Job ${e.job_id} started: ${e.command}`,
  job_finished: (e) =>
    `Job ${e.job_id} ${e.end}${e.exit_status === null ? "" : ` with status ${e.exit_status}`}`,
  notified: (e) => e.error && `A notification failed: ${e.error}`,
  actor_died: (e) => `The actor of ${e.agent} died: ${e.cause}`,
  cleared: () => "The conversation was cleared",
  run_paused: (e) => `Paused: ${e.error ?? e.reason.replace("_", " ")}`,
  run_resumed: () => "Resumed",
  run_finished: (e) => `The run ${e.status === "failed" ? "failed" : `is ${e.status}`}`,
};

/** Models do not always write valid JSON. @param {string} text */
function argumentsOf(text) {
  try {
    return drawArguments(parse(text, true));
  } catch {
    return el("pre", {}, reveal(text));
  }
}

/** @param {string} tool @param {string} text its arguments */
function drawCall(tool, text) {
  const outcome = el("span", "outcome");
  const summary = el(
    "summary",
    {},
    el("b", {}, tool),
    el("code", "dim", revealJson(text.slice(0, 200))),
    outcome,
  );
  return { outcome, element: el("details", "call", summary, argumentsOf(text)) };
}

export class Conversation {
  element = el("div", {
    class: "conversation",
    tabindex: "0",
    role: "region",
    "aria-label": "Conversation",
  });
  /** The open turns. @type {Map<number, {entry: HTMLElement, said: string}>} */
  #turns = new Map();
  /** The model calls in flight. @type {Map<number, {element: HTMLElement, bytes: number}>} */
  #drafts = new Map();
  /** @type {Map<string, ReturnType<typeof drawCall>>} */
  #calls = new Map();
  #entries = el("div", "stack");
  #dropped = el(
    "p",
    { class: "note", hidden: true },
    "Earlier entries are left out; `troupe show` has them.",
  );
  #follows = true;

  constructor() {
    const box = this.element;
    fill(box, this.#dropped, this.#entries);
    let top = 0;
    box.addEventListener("scroll", () => {
      const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
      this.#follows = isAtEnd || (this.#follows && box.scrollTop >= top);
      top = box.scrollTop;
    });
  }

  /** Keeps the end in view, unless the reader has scrolled back. */
  settle() {
    if (this.#follows) this.element.scrollTop = this.element.scrollHeight;
  }

  /** @param {HTMLElement} entry */
  #append(entry) {
    this.#entries.append(entry);
    if (this.#entries.childElementCount <= ENTRIES_MAX) return entry;
    this.#entries.firstElementChild?.remove();
    this.#dropped.hidden = false;
    return entry;
  }

  /** @param {string} kind @param {string | undefined} who @param {number} time @param {string} [text] */
  #say(kind, who, time, text) {
    const clock = el(
      "time",
      { class: "dim", title: moment(time) },
      new Date(time).toLocaleTimeString(),
    );
    const head = el("header", {}, el("b", {}, who), clock);
    return this.#append(el("section", `entry ${kind}`, head, text && el("div", "text", text)));
  }

  /** @param {RunEvent} event */
  add(event) {
    const { type, time } = event;
    const note = NOTES[type]?.(event);
    if (note) this.#append(el("p", "note", note));
    if (type === "run_started" && event.task) this.#say("person", "Task", time, event.task);
    if (type === "item_started") this.#say("person", "Item", time, event.text);
    if (type === "pipeline_started") this.#append(el("p", "note", `${event.agent} begins.`));
    if (type === "isolated_finished") this.#say("person", "Changes", time, event.text);
    if (type === "turn_kept") this.#say("agent", `${event.agent} (kept)`, time, event.text);
    if (type === "prompt" && SOURCES[event.source])
      this.#say("person", SOURCES[event.source], time, event.text);
    if (type === "turn_started")
      this.#turns.set(event.run_seq, { entry: this.#say("agent", event.agent, time), said: "" });
    this.#addToTurn(event);
  }

  /** @param {RunEvent} event */
  #addToTurn(event) {
    const turn = this.#turns.get(event.turn ?? 0);
    if (!turn) return;
    const { entry } = turn;
    /** @param {string} id @param {string} tool @param {string} text */
    const callFor = (id, tool, text) => {
      const call = this.#calls.get(`${event.turn} ${id}`) ?? drawCall(tool, text);
      this.#calls.set(`${event.turn} ${id}`, call);
      if (!call.element.parentNode) entry.append(call.element);
      return call;
    };
    switch (event.type) {
      case "call_reserved":
        return this.#drafts.set(event.run_seq, {
          element: entry.appendChild(el("div", "text draft")),
          bytes: 0,
        });
      case "model_call": {
        const draft = this.#drafts.get(event.call);
        this.#drafts.delete(event.call);
        turn.said = event.purpose ? "" : (event.reply?.text ?? "");
        const retry = event.retry_ms ? `; trying again in ${duration(event.retry_ms)}` : "";
        if (event.error) draft?.element.before(el("p", "notice", event.error, retry));
        if (turn.said) draft?.element.before(el("div", "text", turn.said));
        return draft?.element.remove();
      }
      case "decision":
        for (const action of event.actions) callFor(action.id, action.tool, action.arguments);
        return;
      case "tool_started": {
        // A person may have edited the arguments.
        const earlier = callFor(event.call_id, event.tool, event.arguments);
        const call = drawCall(event.tool, event.arguments);
        earlier.element.replaceWith(call.element);
        this.#calls.set(`${event.turn} ${event.call_id}`, call);
        return fill(call.outcome, badge("running"));
      }
      case "tool_finished": {
        const call = callFor(event.call_id, event.tool, "{}");
        this.#calls.delete(`${event.turn} ${event.call_id}`);
        fill(
          call.outcome,
          event.duration_ms && el("span", "dim", duration(event.duration_ms)),
          badge(event.outcome),
        );
        return call.element.append(el("pre", "output", event.output || "No output."));
      }
      case "turn_finished":
        this.#turns.delete(event.turn ?? 0);
        if (event.text.trim() !== turn.said.trim()) entry.append(el("div", "text", event.text));
        if (event.finish === "done" && !event.text.trim())
          entry.append(el("p", "dim", "No output."));
        if (event.finish !== "done")
          entry.append(
            el("p", "notice trouble", event.error ?? `The turn ended early: ${event.finish}`),
          );
    }
  }

  /** Deltas can overlap or be lost; the call's event has the whole text. @param {Delta} delta */
  stream({ call, offset, text }) {
    const draft = this.#drafts.get(call);
    const end = offset + encoder.encode(text).length;
    if (!draft || end <= draft.bytes) return;
    if (offset === 0) draft.element.replaceChildren();
    else if (offset < draft.bytes) return;
    draft.element.append(offset > draft.bytes ? " […] " : "", visible(text));
    draft.bytes = end;
  }
}
