// The workers, and the actors on each.
import { get, poll } from "./api.js";
import { badge, el, empty, segment, show, sync } from "./dom.js";
import { duration, moment, plural } from "./format.js";

/** @typedef {{worker: WorkerRow, actors: Actor[]}} Host */

/** @type {Record<string, string>} */
const TROUBLES = { down: "down", paced: "rate limited", no_credit: "no credit" };

/** @param {ProviderRow} row */
function drawProvider({ provider, model, state, error, not_before, requests_per_minute }) {
  const tone = state === "paced" ? "waiting" : "failed";
  return el(
    "section",
    "card stack tight",
    el("div", "row", el("h2", "grow", `${provider}/${model}`), badge(tone, null, TROUBLES[state])),
    error && el("p", {}, error),
    Boolean(not_before) && el("p", "dim", `It is not called before ${moment(not_before ?? 0)}.`),
    Boolean(requests_per_minute) && el("p", "dim", `Kept to ${requests_per_minute} calls a minute.`),
  );
}

/** @param {ProviderRow[]} rows */
function drawProviders(rows) {
  if (!rows.length) return el("p", "dim", "No provider is known to be in trouble.");
  return el("div", "tiles", ...rows.map(drawProvider));
}

/** @param {Actor} actor */
function drawActor(actor) {
  return el(
    "tr",
    {},
    el("th", { scope: "row" }, actor.agent),
    el("td", "dim", actor.kind.replace("_", " ")),
    el(
      "td",
      {},
      actor.run && el("a", { href: `/runs/${actor.run}` }, el("code", {}, actor.run.slice(0, 8))),
    ),
    el("td", "number dim", `pid ${actor.pid}`),
  );
}

/** @param {Host} host */
function drawHost({ worker, actors }) {
  const busy = actors.filter((actor) => actor.run);
  const warm = actors.length - busy.length;
  return el(
    "section",
    "card stack tight",
    el(
      "div",
      "row",
      el("h2", "grow", worker.name),
      ...worker.tags.map((tag) => el("code", "tag", tag)),
      worker.draining && badge("draining"),
      worker.silent_ms ? badge("failed", null, `silent for ${duration(worker.silent_ms)}`) : null,
    ),
    el("p", {}, el("b", "big", String(worker.busy)), ` of ${plural(worker.slots, "slot")} busy`),
    el("div", "track meter", worker.busy > 0 && segment("model", 0, worker.busy / worker.slots)),
    el(
      "p",
      "dim",
      `pid ${worker.pid} · ${plural(warm, "warm actor")} · ${worker.workspace_id ?? "private"}`,
    ),
    busy.length > 0 && el("table", "actors", el("tbody", {}, ...busy.map(drawActor))),
  );
}

/** @param {Visit} visit */
export function workersPage({ signal }) {
  const [summary, list, note] = [el("span", "dim"), el("div", "tiles"), el("div")];
  const health = el("div");
  poll(signal, 1000, async () => {
    /** @type {{broker_pid: number, workers: WorkerRow[], actors: Actor[], providers?: ProviderRow[]}} */
    const { broker_pid, workers, actors, providers = [] } = await get("status", signal);
    const hosts = workers
      .toSorted((a, b) => a.name.localeCompare(b.name))
      .map((worker) => ({
        worker,
        actors: actors.filter(
          (actor) => actor.worker === worker.name && actor.worker_pid === worker.pid,
        ),
      }));
    summary.textContent = `${plural(workers.length, "worker")} · ${plural(actors.length, "actor")} · broker pid ${broker_pid}`;
    sync(list, hosts, ({ worker }) => `${worker.name} ${worker.pid}`, drawHost);
    show(health, providers, () => drawProviders(providers));
    show(note, !workers.length, () =>
      el(
        "div",
        "card",
        empty(
          "No workers",
          "On one machine, each command brings its own. For a fleet, start ",
          el("code", {}, "troupe worker"),
          ".",
        ),
      ),
    );
  });
  return el("div", "stack", el("div", "row", el("h1", "grow", "Workers"), summary), list, note, el("h1", {}, "Providers"), health);
}
