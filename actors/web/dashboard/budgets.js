// Shared budgets, and spend over time.
import { get, may, poll, send } from "./api.js";
import { amountInput, attempt, el, empty, fill, form, segment, show, sync } from "./dom.js";
import { money, plural } from "./format.js";
import { drawSpend } from "./spend.js";

const PERIODS = { "In all": "", "A day": "day", "A month": "month" };
const RANGES = {
  "24 hours": "per=hour&count=24",
  "7 days": "per=day&count=7",
  "30 days": "per=day&count=30",
};

/** Its period and its warning stay as they are. @param {string} name @param {number} max_usd */
export function raiseBudget(name, max_usd) {
  return send("PUT", `budgets/${encodeURIComponent(name)}`, { max_usd });
}

/** A button that turns into a form. @param {Budget | null} budget or none, to create one
 * @param {() => string[]} taken the names that are in use */
function drawEditor(budget, taken) {
  const controls = el("fieldset", "editor");
  function edit() {
    const name = el("input", { required: true, value: budget?.name });
    const max = amountInput({ required: true, value: budget?.max_usd.toString() });
    const warn = amountInput({ placeholder: "Never", value: budget?.warn_usd?.toString() });
    const periods = Object.entries(PERIODS).map(([text, value]) => new Option(text, value));
    const per = el("select", {}, ...periods);
    per.value = budget?.per ?? "";
    const save = () =>
      attempt(controls, async () => {
        if (!budget && taken().includes(name.value))
          throw new Error(`There is a budget called ${name.value} already.`);
        await send("PUT", `budgets/${encodeURIComponent(name.value)}`, {
          max_usd: Number(max.value),
          warn_usd: warn.value ? Number(warn.value) : null,
          per: per.value || null,
        });
        close();
      });
    const fields = el(
      "div",
      "row",
      !budget && el("label", {}, "Name", name),
      el("label", {}, "Ceiling, $", max),
      el("label", {}, "Period", per),
      el("label", {}, "Warn at, $", warn),
    );
    const cancel = el("button", { type: "button", click: close }, "Cancel");
    const buttons = el("div", "row", el("button", "primary", "Save"), cancel);
    fill(controls, form({ class: "stack tight" }, save, fields, buttons));
    (budget ? max : name).select();
  }
  const opener = budget
    ? el("button", { class: "quiet", click: edit }, "Change")
    : el("button", { click: edit }, "New budget");
  const close = () => fill(controls, opener);
  close();
  return controls;
}

/** Finds the paused runs of each shared budget. A listing does not say which budget paused a run,
 * so each run is asked once. */
class StoppedRuns {
  /** @type {Map<string, string | undefined>} */
  #budgets = new Map();
  /** @type {RunRow[]} */
  #runs = [];

  /** @param {AbortSignal} signal */
  async update(signal) {
    /** @type {RunPage} */
    const page = await get("runs?status=paused&limit=1000", signal);
    this.#runs = page.runs.filter((run) => run.reason === "budget");
    const unknown = this.#runs.filter((run) => !this.#budgets.has(run.id + run.updated));
    await Promise.all(
      unknown.slice(0, 100).map(async (run) => {
        /** @type {Result} */
        const { cause } = await get(`runs/${run.id}?detail=bare`, signal);
        this.#budgets.set(run.id + run.updated, cause?.name);
      }),
    );
  }

  /** Oldest first. @param {string} budget */
  of(budget) {
    const runs = this.#runs.filter((run) => this.#budgets.get(run.id + run.updated) === budget);
    return runs.map((run) => run.id).reverse();
  }
}

/** @param {string[]} runs @param {Me} me */
function drawStopped(runs, me) {
  const link = el("a", { href: "/?status=paused" }, plural(runs.length, "run"));
  const click = () =>
    attempt(controls, async () => {
      /** @type {Error[]} */
      const failures = [];
      for (const run of runs)
        await send("POST", `runs/${run}/resume`).catch((error) => failures.push(error));
      if (failures.length)
        throw new Error(`${plural(failures.length, "run")} did not resume: ${failures[0].message}`);
    });
  const controls = el(
    "fieldset",
    "notice row",
    el("span", "grow", "It has paused ", link, "."),
    may(me, "operator") && el("button", { click }, "Resume all"),
  );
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

/** @param {Visit} visit */
export function budgetsPage({ me, signal }) {
  const [list, note, spending] = [el("div", "tiles"), el("div"), el("div")];
  const stopped = new StoppedRuns();
  /** @type {string[]} */
  let names = [];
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
      el("div", "row", el("h2", "grow", budget.name), may(me, "operator") && drawEditor(budget, () => names)),
      el("div"),
      el("div"),
    );

  const refresh = poll(signal, 2000, async () => {
    const asked = range;
    /** @type {[{budgets: Budget[], next: string | null}, Spend, void]} */
    const [{ budgets, next }, spend] = await Promise.all([
      get("budgets", signal),
      get(`spend?${asked}`, signal),
      stopped.update(signal),
    ]);
    names = budgets.map((budget) => budget.name);
    // The amounts are drawn apart, so that they can move while a new ceiling is typed.
    sync(
      list,
      budgets,
      (budget) => budget.name,
      drawTile,
      (budget) => [budget.max_usd, budget.warn_usd, budget.per],
    );
    budgets.forEach((budget, i) => {
      const [, use, paused] = list.children[i].children;
      const runs = stopped.of(budget.name);
      show(use, budget, () => drawUse(budget));
      show(paused, runs.length > 0 && runs, () => drawStopped(runs, me));
    });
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
              "An operator can make one here. Then name it in a pipeline's budget.",
            ),
          ),
    );
    for (const chip of chips) chip.ariaPressed = String(chip.value === asked);
    show(spending, spend, () => drawSpend(spend, asked.includes("day")));
  });
  return el(
    "div",
    "stack",
    el("div", "row", el("h1", "grow", "Budgets"), may(me, "operator") && drawEditor(null, () => names)),
    list,
    note,
    el("section", "card stack", el("div", "row", el("h2", "grow", "Spend"), ...chips), spending),
  );
}
