// Where a run's time and money went: a bar for each turn, on one clock.
import { el, segment } from "./dom.js";
import { count, duration, money } from "./format.js";
import { costOf } from "./story.js";

/** @import {Story, Turn} from "./story.js" */

const TURNS_MAX = 100;
const KINDS = { model: "Models", tool: "Tools", person: "People" };

/** @param {Turn[]} turns @param {number} now */
function drawLegend(turns, now) {
  const spans = turns.flatMap((turn) => [...turn.spans.values()]);
  const entries = Object.entries(KINDS).map(([kind, name]) => {
    const ms = spans
      .filter((span) => span.kind === kind)
      .reduce((sum, span) => sum + (span.end ?? now) - span.start, 0);
    return el("span", {}, el("i", kind), `${name} `, el("b", {}, ms ? duration(ms) : "–"));
  });
  return el("p", "legend", ...entries);
}

/** @param {Story} story @param {number} now or when the run came to rest */
export function drawTimeline(story, now) {
  const all = [...story.turns.values()];
  const turns = all.slice(-TURNS_MAX);
  if (!turns.length) return el("p", "dim", "No turn has started yet.");
  const start = all.length > turns.length ? turns[0].start : story.start;
  const length = Math.max(now - start, 1);
  /** @param {string} kind @param {{start: number, end?: number}} span @param {string} label */
  function bar(kind, span, label) {
    const ms = (span.end ?? now) - span.start;
    const part = segment(kind, (span.start - start) / length, ms / length);
    part.title = `${label}: ${duration(ms)}`;
    return part;
  }
  const rows = turns.map((turn) => {
    const spans = [...turn.spans.values()].map((span) => bar(span.kind, span, span.label));
    const rounds = turn.place.match(/#\d+/g)?.join(" ");
    return el(
      "tr",
      {},
      el("th", { scope: "row" }, turn.agent, rounds && el("span", "dim", ` ${rounds}`)),
      el("td", "lane", el("div", "track", bar("turn", turn, "turn"), ...spans)),
      el("td", "number", duration((turn.end ?? now) - turn.start)),
      el("td", "number", turn.calls.size ? money(costOf([turn])) : "–"),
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
    drawLegend(all, now),
    el("table", "timeline", el("tbody", {}, ...rows, el("tr", {}, el("td"), scale))),
    all.length > turns.length &&
      el("p", "dim", `The last ${TURNS_MAX} of ${count(all.length)} turns.`),
  );
}
