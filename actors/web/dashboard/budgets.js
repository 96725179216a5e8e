// Shared budgets, and spend over time.
import { get, may, poll, send } from "./api.js";
import { attempt, el, empty, fill, form, segment, show, stat, sync } from "./dom.js";
import { count, money, plural } from "./format.js";

const RANGES = {
  "24 hours": "per=hour&count=24",
  "7 days": "per=day&count=7",
  "30 days": "per=day&count=30",
};

/** @param {Budget} budget */
function drawEditor(budget) {
  const controls = el("fieldset");
  const amount = el("input", {
    type: "number",
    min: "0",
    step: "any",
    required: true,
    class: "amount",
    value: String(budget.max_usd),
    "aria-label": `The ceiling of ${budget.name}, in dollars`,
  });
  const path = `budgets/${encodeURIComponent(budget.name)}`;
  const save = () =>
    attempt(controls, async () => {
      await send("PUT", path, { max_usd: Number(amount.value) });
      fill(controls, change);
    });
  const click = () => {
    fill(controls, form({ class: "row" }, save, amount, el("button", "primary", "Save")));
    amount.select();
  };
  const change = el("button", { class: "quiet", click }, "Change");
  fill(controls, change);
  return controls;
}

/** @param {Budget} budget */
function drawUse(budget) {
  const share = (/** @type {number} */ usd) =>
    budget.max_usd ? Math.min(usd / budget.max_usd, 1) : 1;
  const used = budget.spent_usd + budget.unconfirmed_usd;
  const level =
    share(used) >= 0.95 ? "failed" : used >= (budget.warn_usd ?? Infinity) ? "person" : "model";
  const facts = [
    `${money(budget.left_usd)} left`,
    budget.held_usd && `${money(budget.held_usd)} held for calls in flight`,
    budget.unconfirmed_usd && `${money(budget.unconfirmed_usd)} unconfirmed`,
    budget.warn_usd !== null && `warns at ${money(budget.warn_usd)}`,
  ];
  return el(
    "div",
    "stack tight",
    el(
      "p",
      {},
      el("b", "big", money(budget.spent_usd)),
      ` of ${money(budget.max_usd)}`,
      budget.per && ` a ${budget.per}`,
    ),
    el(
      "div",
      "track meter",
      segment("turn", 0, share(used + budget.held_usd)),
      used > 0 && segment(level, 0, share(used)),
    ),
    el("p", "dim", facts.filter(Boolean).join(" · ")),
  );
}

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
function drawSpend(spend, byDay) {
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
      el("td", "number", money(sum.cost_usd)),
    ),
  );
  return el(
    "div",
    "stack",
    el(
      "dl",
      "stats",
      stat("Spent", money(total("cost_usd"))),
      stat("Runs", count(total("runs"))),
      total("unpriced_runs") > 0 && stat("Of unknown cost", count(total("unpriced_runs"))),
    ),
    drawChart(spend, byDay),
    el("table", "timeline", el("tbody", {}, ...rows)),
    el(
      "p",
      "dim",
      "A run's whole cost is counted at the time that it started.",
      byDay && " Days are in UTC.",
    ),
  );
}

/** @param {Visit} visit */
export function budgetsPage({ me, signal }) {
  const [list, note, spending] = [el("div", "tiles"), el("div"), el("div")];
  let range = RANGES["24 hours"];
  const chips = Object.entries(RANGES).map(([name, value]) => {
    const click = () => {
      range = value;
      refresh();
    };
    return el("button", { class: "chip", value, click }, name);
  });
  /** @param {Budget} budget */
  const drawTile = (budget) =>
    el(
      "section",
      "card stack tight",
      el("div", "row", el("h2", "grow", budget.name), may(me, "operator") && drawEditor(budget)),
      el("div"),
    );

  const refresh = poll(signal, 2000, async () => {
    const asked = range;
    /** @type {[{budgets: Budget[], next: string | null}, Spend]} */
    const [{ budgets, next }, spend] = await Promise.all([
      get("budgets", signal),
      get(`spend?${asked}`, signal),
    ]);
    // The amounts are drawn apart, so that they can move while a new ceiling is typed.
    sync(
      list,
      budgets,
      (budget) => budget.name,
      drawTile,
      (budget) => budget.max_usd,
    );
    budgets.forEach((budget, i) =>
      show(list.children[i].children[1], budget, () => drawUse(budget)),
    );
    show(note, (!budgets.length && "none") || next, () =>
      next
        ? el(
            "p",
            "dim",
            "There are more; ",
            el("code", {}, "troupe budget show"),
            " lists them all.",
          )
        : el(
            "div",
            "card",
            empty(
              "No shared budgets",
              "Make one with ",
              el("code", {}, "troupe budget set team 20 --per day"),
              ", and name it in a pipeline's budget.",
            ),
          ),
    );
    for (const chip of chips) chip.ariaPressed = String(chip.value === asked);
    show(spending, spend, () => drawSpend(spend, asked.includes("day")));
  });
  return el(
    "div",
    "stack",
    el("h1", {}, "Budgets"),
    list,
    note,
    el("section", "card stack", el("div", "row", el("h2", "grow", "Spend"), ...chips), spending),
  );
}
