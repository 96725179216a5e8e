// What a run's events add up to: its turns, and where their time and money went.

/**
 * @typedef {{kind: "model" | "tool" | "person", label: string, start: number, end?: number}} Span
 * @typedef {object} Turn
 * @property {number} id
 * @property {string} agent
 * @property {string} place its activation
 * @property {number} start
 * @property {number} [end]
 * @property {string} [finish]
 * @property {Map<string, Span>} spans
 * @property {Map<number, {usd: number | null, input: number, output: number}>} calls
 */

/** A step's path in the flow's tree. @param {string} place */
export function pathOf(place) {
  return place.replace(/#\d+/g, "");
}

/** Null if any is unknown. @param {Turn[]} turns */
export function costOf(turns) {
  const calls = turns.flatMap((turn) => [...turn.calls.values()]);
  return calls.some((call) => call.usd === null)
    ? null
    : calls.reduce((sum, call) => sum + (call.usd ?? 0), 0);
}

/** @param {Turn} turn */
export function awaitsPerson(turn) {
  return [...turn.spans.values()].some((span) => span.kind === "person" && !span.end);
}

export class Story {
  /** @type {Pipeline | undefined} */
  pipeline;
  /** @type {Map<number, Turn>} */
  turns = new Map();
  /** The latest round or item of each repeat and for_each. @type {Map<string, number>} */
  rounds = new Map();
  /** The steps whose turns a fork took over. @type {Set<string>} */
  kept = new Set();
  /** The open requests for approval. @type {Map<string, Span>} */
  #requests = new Map();
  start = 0;
  latest = 0;

  /** @param {RunEvent} event */
  add(event) {
    const { type, time } = event;
    this.start ||= time;
    if (type !== "notified" && type !== "errand_leased" && type !== "worker_changed")
      this.latest = time;
    this.pipeline = event.pipeline ?? this.pipeline;
    if (type === "turn_started" || type === "pipeline_started") this.#begin(event);
    if (type === "turn_kept") this.kept.add(pathOf(event.activation ?? ""));
    if (type === "approval_answered" || type === "approval_voided") {
      close(this.#requests.get(event.id), time);
      this.#requests.delete(event.id);
    }
    if (type === "run_paused" || type === "run_finished")
      for (const turn of this.turns.values()) closeWork(turn, time);
    const turn = this.turns.get(event.turn ?? 0);
    if (turn) this.#addToTurn(turn, event);
  }

  /** @param {RunEvent} event */
  #begin({ run_seq: id, agent = "", activation: place = "", time }) {
    this.turns.set(id, { id, agent, place, start: time, spans: new Map(), calls: new Map() });
    for (const round of place.matchAll(/#(\d+)/g))
      this.rounds.set(pathOf(place.slice(0, round.index)), Number(round[1]));
  }

  /** @param {Turn} turn @param {RunEvent} event */
  #addToTurn(turn, event) {
    const { time } = event;
    /** @param {string} key @param {Span["kind"]} kind @param {string} label */
    const open = (key, kind, label) => {
      const span = { kind, label, start: time };
      turn.spans.set(key, span);
      return span;
    };
    switch (event.type) {
      case "call_reserved":
        return open(`call ${event.run_seq}`, "model", event.purpose ?? "model call");
      case "model_call":
        // A second event for a call replaces the first. One with no usage is unconfirmed.
        turn.calls.set(event.call, {
          usd: event.cost_nanousd === null ? null : event.cost_nanousd / 1e9,
          input: event.usage?.input_tokens ?? 0,
          output: event.usage?.output_tokens ?? 0,
        });
        return close(turn.spans.get(`call ${event.call}`), time);
      case "tool_started":
        return open(`tool ${event.call_id}`, "tool", event.tool);
      case "tool_finished":
        return close(turn.spans.get(`tool ${event.call_id}`), time);
      case "command_started":
        return open(`command ${event.run_seq}`, "tool", "command");
      case "approval_requested":
        return this.#requests.set(event.id, open(event.id, "person", "waiting for a person"));
      case "turn_finished":
        [turn.end, turn.finish] = [time, event.finish];
        return closeWork(turn, time);
      case "actor_died":
        return closeWork(turn, time);
    }
  }
}

/** @param {Span | undefined} span @param {number} time */
function close(span, time) {
  if (span) span.end ??= time;
}

/** @param {Turn} turn @param {number} time */
function closeWork(turn, time) {
  for (const span of turn.spans.values()) if (span.kind !== "person") close(span, time);
}
