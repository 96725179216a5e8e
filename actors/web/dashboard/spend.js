// Spend over time, and by pipeline.
import { el, empty, segment, stat } from "./dom.js";
import { count, money, plural } from "./format.js";

/** @param {Spend} spend @param {boolean} byDay */
function drawChart({ periods }, byDay) {
  /** @type {Intl.DateTimeFormatOptions} */
  const style = byDay
    ? { month: "short", day: "numeric", timeZone: "UTC" }
    : { hour: "numeric", minute: "2-digit" };
  const label = (/** @type {number} */ time) => new Date(time).toLocaleString(undefined, style);
  const most = Math.max(...periods.map((period) => period.cost_usd));
  const bars = periods.map((period) => {
    const title = `${label(period.start)}: ${money(period.cost_usd)}, ${plural(period.runs, "run")}`;
    const bar = el("i", "model");
    bar.style.height = `${most ? (100 * period.cost_usd) / most : 0}%`;
    return el("div", { title, role: "img", "aria-label": title }, bar);
  });
  const ticks = [0, periods.length >> 1, periods.length - 1].map((i) =>
    el("span", {}, label(periods[i].start)),
  );
  return el(
    "div",
    {},
    el("div", "scale", money(most)),
    el("div", "chart", ...bars),
    el("div", "scale", ...ticks),
  );
}

/** @param {Spend} spend @param {boolean} byDay */
export function drawSpend(spend, byDay) {
  /** @param {keyof Sum} field */
  const total = (field) => spend.periods.reduce((sum, period) => sum + period[field], 0);
  if (!total("runs")) return empty("No run started in this time", "Try a longer range.");
  const most = spend.pipelines[0].cost_usd || 1;
  const rows = spend.pipelines.map((sum) =>
    el(
      "tr",
      {},
      el(
        "th",
        { scope: "row" },
        el("a", { href: `/?q=${encodeURIComponent(sum.name)}` }, sum.name),
      ),
      el(
        "td",
        "lane",
        el("div", "track", sum.cost_usd > 0 && segment("model", 0, sum.cost_usd / most)),
      ),
      el("td", "number dim", plural(sum.runs, "run")),
      el(
        "td",
        "number",
        money(sum.cost_usd),
        sum.unconfirmed_usd > 0 && el("span", "warn", ` + ${money(sum.unconfirmed_usd)} unconfirmed`),
      ),
    ),
  );
  return el(
    "div",
    "stack",
    el(
      "dl",
      "stats",
      stat("Spent", money(total("cost_usd"))),
      total("unconfirmed_usd") > 0 && stat("Unconfirmed, at most", money(total("unconfirmed_usd"))),
      stat("Runs", count(total("runs"))),
      total("unpriced_runs") > 0 && stat("Of unknown cost", count(total("unpriced_runs"))),
    ),
    drawChart(spend, byDay),
    el("table", "timeline", el("tbody", {}, ...rows)),
    el(
      "p",
      "dim",
      "A run's whole cost is counted at the time that it started, until it is pruned.",
      byDay && " Days are in UTC.",
    ),
  );
}
