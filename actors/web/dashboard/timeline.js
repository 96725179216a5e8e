// Where a run's time and money went: a bar for each turn, on one clock.
import { el, segment } from "./dom.js";
import { count, duration } from "./format.js";
import { costOf } from "./story.js";

/** @import {Story} from "./story.js" */

const TURNS_MAX = 100;
// A track is only so many pixels wide, so a busy turn shows just its longest spans.
const SPANS_MAX = 60;
const KINDS = { model: "Models", tool: "Tools", person: "People" };
/** @type {Record<string, string>} */
const SPANS = { call: "model", summary: "model", tool: "tool", command: "tool", approval: "person" };

/** @param {StoryNode} node */
function isSpan({ kind, state }) {
  return kind in SPANS && state !== "planned" && state !== "skipped";
}

/** @param {Story} story @param {number} now */
function drawLegend(story, now) {
  const spans = story.nodes.filter(isSpan);
  const entries = Object.entries(KINDS).map(([kind, name]) => {
    const ms = spans
      .filter((span) => SPANS[span.kind] === kind)
      .reduce((sum, span) => sum + (span.end ?? now) - span.start, 0);
    return el("span", {}, el("i", kind), `${name} `, el("b", {}, ms ? duration(ms) : "–"));
  });
  return el("p", "legend", ...entries);
}

/** @param {Story} story @param {number} now or when the run came to rest */
export function drawTimeline(story, now) {
  const all = story.all("turn");
  const turns = all.slice(-TURNS_MAX);
  if (!turns.length) return el("p", "dim", "No turn has started yet.");
  const start = all.length > turns.length ? turns[0].start : story.nodes[0].start;
  const length = Math.max(now - start, 1);
  /** @param {string} kind @param {{start: number, end?: number}} span @param {string} label */
  function bar(kind, span, label) {
    const ms = (span.end ?? now) - span.start;
    const part = segment(kind, (span.start - start) / length, ms / length);
    part.title = `${label}: ${duration(ms)}`;
    return part;
  }
  const rows = turns.map((turn) => {
    const own = story.childrenOf(turn).filter(isSpan);
    const took = (/** @type {StoryNode} */ span) => (span.end ?? now) - span.start;
    const spans = own
      .toSorted((a, b) => took(b) - took(a))
      .slice(0, SPANS_MAX)
      .map((span) => bar(SPANS[span.kind], span, span.label ?? span.kind));
    const rounds = turn.place?.match(/#\d+/g)?.join(" ");
    return el(
      "tr",
      {},
      el("th", { scope: "row" }, turn.label, rounds && el("span", "dim", ` ${rounds}`)),
      el("td", "lane", el("div", "track", bar("turn", turn, "turn"), ...spans)),
      el("td", "number", duration((turn.end ?? now) - turn.start)),
      el("td", "number", costOf(own.filter((span) => span.kind !== "tool")) || "–"),
    );
  });
  const scale = el(
    "td",
    "lane",
    el("div", "scale", el("span", {}, "0"), el("span", {}, duration(length))),
  );
  return el(
    "div",
    "stack",
    drawLegend(story, now),
    el("table", "timeline", el("tbody", {}, ...rows, el("tr", {}, el("td"), scale))),
    all.length > turns.length &&
      el("p", "dim", `The last ${TURNS_MAX} of ${count(all.length)} turns.`),
  );
}
