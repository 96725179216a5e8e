// Spend over time, and by pipeline.
import { el, empty, segment, stat } from "./dom.js";
import { count, money, plural } from "./format.js";

/** @param {Sum} sum */
function charged(sum) {
  return sum.cost_usd + sum.unconfirmed_usd;
}

/** An unknown cost is never shown as nothing. @param {Sum} sum */
function describeCost({ cost_usd, unpriced_runs }) {
  if (!unpriced_runs) return money(cost_usd);
  return cost_usd ? `at least ${money(cost_usd)}` : "unknown";
}

/** @param {Spend} spend @param {boolean} byDay */
function drawChart({ periods }, byDay) {
  /** @type {Intl.DateTimeFormatOptions} */
  const style = byDay
    ? { month: "short", day: "numeric", timeZone: "UTC" }
    : { hour: "numeric", minute: "2-digit" };
  const label = (/** @type {number} */ time) => new Date(time).toLocaleString(undefined, style);
  const most = Math.max(...periods.map(charged));
  const bars = periods.map((period) => {
    const doubt = period.unconfirmed_usd ? ` + ${money(period.unconfirmed_usd)} unconfirmed` : "";
    const title = `${label(period.start)}: ${money(period.cost_usd)}${doubt}`;
    /** @param {string} kind @param {number} usd */
    function part(kind, usd) {
      const bar = el("i", kind);
      bar.style.height = `${(100 * usd) / most}%`;
      return usd > 0 && bar;
    }
    const parts = [part("person", period.unconfirmed_usd), part("model", period.cost_usd)];
    return el("div", { title, role: "img", "aria-label": title }, ...parts);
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
  if (!spend.pipelines.length) return empty("Nothing ran in this time", "Try a longer range.");
  const most = spend.pipelines[0].cost_usd || 1;
  const rows = spend.pipelines.map((sum) =>
    el(
      "tr",
      {},
      el(
        "th",
        { scope: "row", title: sum.name },
        el("a", { href: `/?q=${encodeURIComponent(sum.name)}` }, sum.name),
      ),
      el(
        "td",
        "lane",
        el("div", "track", sum.cost_usd > 0 && segment("model", 0, sum.cost_usd / most)),
      ),
      el("td", "number dim", sum.runs > 0 && plural(sum.runs, "run")),
      el(
        "td",
        "number",
        describeCost(sum),
        sum.unconfirmed_usd > 0 && el("div", "warn", `+ ${money(sum.unconfirmed_usd)} unconfirmed`),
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
      stat("Runs started", count(total("runs"))),
      total("unpriced_runs") > 0 && stat("Runs of unknown cost", count(total("unpriced_runs"))),
    ),
    drawChart(spend, byDay),
    el("table", "timeline spenders", el("tbody", {}, ...rows)),
    el(
      "p",
      "dim",
      "Each model call counts at the time that it ended, even after its run is pruned.",
      byDay && " Days are in UTC.",
    ),
  );
}
