// The list of runs. Its filters are in the address, so a view can be bookmarked.
import { get, poll } from "./api.js";
import { badge, el, empty, segment, show, stat, sync } from "./dom.js";
import { ago, count, duration, isGoing, moment, money, plural, taskStart } from "./format.js";
import { scoresPanel } from "./scores.js";

const GROUPS = {
  All: "",
  Active: "queued,running",
  Waiting: "waiting",
  Paused: "paused",
  Failed: "failed",
  Resting: "sleeping,idle",
  Done: "done",
  Cancelled: "cancelled",
};
const AGES = { "Any time": "", "Last hour": "1", "Last day": "24", "Last week": "168" };
const HEADINGS = ["Status", "Run", "Turns", "Cost", "Time", "Started"];

/** @param {RunRow} run */
function elapsed(run) {
  const ms = (isGoing(run.status) ? Date.now() : run.updated) - run.started;
  return duration(ms);
}

/** @param {RunRow} run */
function drawBatchRow({ batch, batch_row }) {
  const href = `/?batch=${encodeURIComponent(batch ?? "")}`;
  return [batch && el("a", { class: "batch", href }, batch), batch_row && ` row ${batch_row}`];
}

/** A row that has not been submitted yet has no run, and is not counted. @param {RunPage} page */
function drawProgress({ counts, cost_usd }) {
  const all = Object.values(counts).reduce((sum, each) => sum + each, 0);
  const [done, failed] = [counts.done / all, counts.failed / all];
  return el(
    "section",
    "card stack tight",
    el(
      "dl",
      "stats",
      stat("Runs done", `${count(counts.done)} of ${count(all)} started`),
      stat("Runs failed", count(counts.failed)),
      stat("Cost", money(cost_usd)),
    ),
    el("div", "track meter", done > 0 && segment("model", 0, done), failed > 0 && segment("failed", done, failed)),
  );
}

/** @param {RunRow} run */
function drawRow(run) {
  const link = el("a", { href: `/runs/${run.id}` }, run.name);
  return el(
    "tr",
    {},
    el("td", "status", badge(run.status, run.reason)),
    el(
      "td",
      "what",
      el("div", {}, link, " ", el("code", "dim", run.id.slice(0, 8)), ...drawBatchRow(run)),
      el("div", run.obstacle ? "warn" : "dim", run.obstacle ?? taskStart(run.task)),
    ),
    el("td", "number wide", count(run.turns)),
    el(
      "td",
      "number",
      money(run.cost_usd),
      run.unconfirmed_usd > 0 && el("div", "warn", `+ ${money(run.unconfirmed_usd)} unconfirmed`),
    ),
    el("td", "number wide", elapsed(run)),
    el("td", { class: "number dim", title: moment(run.started) }, ago(run.started)),
  );
}

/** @param {RunPage} page @param {boolean} isFiltered */
function drawEmpty(page, isFiltered) {
  if (!page.complete) return empty("Reading the journal", "Runs appear as they are found.");
  if (isFiltered)
    return empty(
      "No run matches",
      "The search covers ids, the names of pipelines and batches, rows' ids and the start of each task. ",
      el("a", { href: "/" }, "Show all runs"),
    );
  return empty(
    "No runs yet",
    "Start one with ",
    el("code", {}, 'troupe run FILE "a task"'),
    ", and it appears here.",
  );
}

/** "/" goes to the search, and j and k from run to run.
 * @param {KeyboardEvent} event @param {HTMLInputElement} search @param {HTMLElement} rows */
function onKey(event, search, rows) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const isTyping = event.target === search || event.target instanceof HTMLSelectElement;
  const links = /** @type {HTMLElement[]} */ ([...rows.querySelectorAll("a:not(.batch)")]);
  const at = links.findIndex((link) => link === event.target);
  if (event.target === search && event.key === "ArrowDown") links[0]?.focus();
  else if (!isTyping && event.key === "/") search.focus();
  else if (!isTyping && event.key === "j") links[at + 1]?.focus();
  else if (!isTyping && event.key === "k") links[at - 1]?.focus();
  else return;
  event.preventDefault();
}

/** @param {Visit} visit */
export function runsPage({ signal, setTitle }) {
  const filters = new URLSearchParams(location.search);
  const batch = filters.get("batch");
  const title = batch === null ? "Runs" : `Batch ${batch}`;
  const progress = el("div");
  setTitle(title);
  /** @param {string} name @param {string} value */
  function filter(name, value) {
    filters.delete("before");
    if (value) filters.set(name, value);
    else filters.delete(name);
    history.replaceState(null, "", filters.size ? `/?${filters}` : "/");
    refresh();
  }
  const search = el("input", {
    type: "search",
    placeholder: "Search runs  ( / )",
    "aria-label": "Search runs",
    value: filters.get("q") ?? "",
    input: () => filter("q", search.value),
  });
  const age = el(
    "select",
    { "aria-label": "Started", change: () => filter("hours", age.value) },
    ...Object.entries(AGES).map(([name, hours]) => new Option(name, hours)),
  );
  age.value = filters.get("hours") ?? "";
  const chips = Object.entries(GROUPS).map(([name, statuses]) => {
    const number = el("b");
    const click = () => filter("status", statuses);
    return { statuses, number, button: el("button", { class: "chip", click }, name, " ", number) };
  });
  const [rows, nothing, footer] = [el("tbody"), el("div"), el("div")];
  const headings = HEADINGS.map((name, i) => el("th", i > 1 ? "number" : "", name));
  const table = el(
    "table",
    { class: "runs", hidden: true },
    el("thead", {}, el("tr", {}, ...headings)),
    rows,
  );

  /** @param {RunPage} page */
  function drawFooter(page) {
    /** @param {string} label @param {string} before */
    const link = (label, before) => {
      const query = new URLSearchParams(filters);
      if (before) query.set("before", before);
      else query.delete("before");
      return el("a", { class: "button", href: `/?${query}` }, label);
    };
    return el(
      "div",
      "row",
      el("span", "dim grow", plural(page.total, "run"), !page.complete && " so far"),
      filters.has("before") && link("Newest", ""),
      page.next !== null && link("Older", String(page.next)),
    );
  }

  const refresh = poll(signal, 1000, async () => {
    const query = new URLSearchParams(filters);
    const hours = Number(filters.get("hours"));
    if (hours) query.set("since", String(Date.now() - hours * 3600000));
    query.delete("hours");
    /** @type {RunPage} */
    const page = await get(`runs?${query}`, signal);
    for (const { statuses, number, button } of chips) {
      const counted = statuses ? statuses.split(",") : Object.keys(page.counts);
      number.textContent = count(counted.reduce((sum, status) => sum + page.counts[status], 0));
      button.ariaPressed = String(statuses === (query.get("status") ?? ""));
    }
    // The counts follow the search, and the progress is of the whole batch.
    if (batch !== null) {
      /** @type {RunPage} */
      const whole = await get(`runs?limit=1&batch=${encodeURIComponent(batch)}`, signal);
      show(progress, [whole.counts, whole.cost_usd], () => drawProgress(whole));
    }
    const isEmpty = (table.hidden = !page.runs.length);
    sync(
      rows,
      page.runs,
      (run) => run.id,
      drawRow,
      (run) => [run, elapsed(run), ago(run.started)],
    );
    show(nothing, isEmpty && [page.complete, query.size], () => drawEmpty(page, query.size > 0));
    show(footer, !isEmpty && [page.total, page.next, page.complete, `${filters}`], () =>
      drawFooter(page),
    );
  });
  addEventListener("keydown", (event) => onKey(event, search, rows), { signal });
  return el(
    "div",
    "stack",
    ...(batch === null ? [] : [el("h1", {}, title), progress, scoresPanel(batch, signal)]),
    el(
      "div",
      "row",
      batch === null ? el("h1", "grow", title) : el("h2", "grow", "Its runs"),
      el("div", "row filters", search, age),
    ),
    el(
      "div",
      { class: "row chips", role: "group", "aria-label": "Status" },
      ...chips.map((chip) => chip.button),
    ),
    el("div", "card flush", table, nothing),
    footer,
  );
}
