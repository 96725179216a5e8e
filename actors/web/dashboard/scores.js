// An eval's scores, with a column for each variant.
import { get, poll } from "./api.js";
import { badge, el, segment, show } from "./dom.js";
import { count, duration, money, plural } from "./format.js";

/** @import {Child} from "./dom.js" */

/** @param {number} share */
function percent(share) {
  return `${Math.round(100 * share)}%`;
}

/** @param {VariantScores} variant */
function drawRate({ passed, total, interval_low: low, interval_high: high }) {
  if (!total) return el("span", "dim", "No score yet");
  const rate = passed / total;
  return el(
    "div",
    {},
    el("b", "big", `${(100 * rate).toFixed(1)}%`),
    " ",
    el("span", "dim number", `${count(passed)} of ${count(total)}`),
    el("div", "track meter", segment("range", low, high - low), segment("model", rate * 0.98, 0.02)),
    el("span", "note", `95% interval: ${percent(low)} to ${percent(high)}`),
  );
}

/** @param {CaseOutcome} outcome */
function drawOutcome({ passed, total, reason, run }) {
  const tone = !total ? "idle" : passed === total ? "done" : passed ? "waiting" : "failed";
  const words = !total ? "no score" : total > 1 ? `${passed} of ${total}` : passed ? "pass" : "fail";
  const mark = badge(tone, null, words);
  return el(
    "div",
    {},
    run ? el("a", { href: `/runs/${encodeURIComponent(run)}`, title: "Open this run" }, mark) : mark,
    reason && el("div", { class: "note excerpt", title: reason }, reason),
  );
}

/** @param {Child} heading @param {Child[]} cells */
function drawRow(heading, cells) {
  return el("tr", {}, el("th", { scope: "row" }, heading), ...cells.map((cell) => el("td", {}, cell)));
}

/** @param {string} title @param {Scores} scores @param {HTMLElement[]} rows */
function drawTable(title, { variants }, rows) {
  const names = variants.map(({ name }) => el("th", { scope: "col" }, name));
  const head = el("tr", {}, el("th", {}, el("h2", {}, title)), ...names);
  const table = el("table", {}, el("thead", {}, head), el("tbody", {}, ...rows));
  table.style.setProperty("--variants", String(variants.length));
  return el("section", { class: "card scores", tabindex: "0", "aria-label": title }, table);
}

/** @param {Scores} scores */
function drawVariants(scores) {
  const { variants } = scores;
  /** @type {[string, boolean, (variant: VariantScores, index: number) => Child][]} */
  const measures = [
    ["Passed", true, drawRate],
    [
      "Versus the first",
      variants.length > 1,
      ({ better, worse, total }, index) =>
        index && total ? `Better on ${plural(better, "case")}, worse on ${count(worse)}` : "–",
    ],
    ["Errors", true, ({ errors }) => count(errors)],
    ["Not scored", variants.some(({ unscored }) => unscored), ({ unscored }) => count(unscored)],
    ["Cost", true, ({ cost_usd }) => money(cost_usd)],
    ["Cost of judging", scores.has_judge, ({ judge_cost_usd }) => money(judge_cost_usd)],
    ["Time", true, ({ duration_ms }) => duration(duration_ms)],
  ];
  const rows = measures
    .filter(([, applies]) => applies)
    .map(([name, , draw]) => drawRow(el("span", "dim", name), variants.map(draw)));
  const repeats = scores.repeats > 1 ? `, ${scores.repeats} times each` : "";
  return drawTable(plural(scores.case_count, "case") + repeats, scores, rows);
}

/** @param {string} title @param {Scores} scores @param {boolean} differing */
function drawCases(title, scores, differing) {
  const rows = scores.cases
    .filter(({ differs }) => differs === differing)
    .map(({ label, task, variants }) =>
      drawRow(
        el("div", { class: "excerpt", title: task }, el("b", {}, label), " ", task),
        variants.map(drawOutcome),
      ),
    );
  return rows.length > 0 && drawTable(title, scores, rows);
}

/** @param {Scores} scores */
function drawScores(scores) {
  const more = plural(scores.cases_left_out, "more case");
  return el(
    "div",
    "stack",
    drawVariants(scores),
    drawCases("Cases that differ", scores, true),
    drawCases("Other cases that did not pass", scores, false),
    scores.cases_left_out > 0 && el("p", "dim", `${more} did not pass. The eval's --out has them all.`),
  );
}

/** Empty unless that batch is an eval. @param {string} batch @param {AbortSignal} signal */
export function scoresPanel(batch, signal) {
  const panel = el("div");
  poll(signal, 2000, async () => {
    /** @type {{scores: Scores | null}} */
    const { scores } = await get(`scores?batch=${encodeURIComponent(batch)}`, signal);
    show(panel, scores, () => (scores ? drawScores(scores) : el("div")));
  });
  return panel;
}
