// One run: its state and controls from its result, and all the rest from its story.
import { ApiError, follow, get, may, poll } from "./api.js";
import { drawComposer, drawControls } from "./controls.js";
import { Conversation } from "./conversation.js";
import { badge, el, empty, fill, show, stat } from "./dom.js";
import { drawFlow, revealStep } from "./flow.js";
import { count, duration, isGoing, moment, money, plural } from "./format.js";
import { remedyFor } from "./remedy.js";
import { RequestList } from "./request_list.js";
import { Story } from "./story.js";
import { drawTimeline } from "./timeline.js";

const ID_DIGITS = 16;

/** @param {Result} run @param {Story} story @param {Me} me */
function drawHead(run, story, me) {
  const [trouble, file] = [run.error ?? run.obstacle, story.pipeline?.file];
  const remedy = remedyFor(run.error ? run.cause : run.obstacle_cause);
  return el(
    "div",
    "stack",
    el(
      "div",
      "row",
      el("h1", {}, run.name),
      badge(run.status, run.reason),
      el("code", "dim grow", run.id),
      may(me, "operator") && drawControls(run, story),
    ),
    trouble &&
      el(
        "p",
        run.status === "failed" ? "notice trouble" : "notice",
        trouble,
        remedy && el("b", "remedy", remedy),
        run.status === "failed" && file && el("span", "file dim", "Its pipeline is ", el("code", {}, file)),
      ),
  );
}

/** @param {Result} run @param {Story} story @param {number} now */
function drawStats(run, story, now) {
  const { start, input_tokens = 0, output_tokens = 0 } = story.nodes[0];
  const unconfirmed =
    run.unconfirmed_usd > 0 && el("small", {}, ` + ${money(run.unconfirmed_usd)} unconfirmed`);
  return el(
    "dl",
    "stats",
    stat("Cost", money(run.cost_usd), unconfirmed),
    stat("Time", duration(now - start)),
    stat("Turns", count(story.all("turn").length)),
    stat("Tokens in / out", `${count(input_tokens)} / ${count(output_tokens)}`),
    stat("Started", moment(start)),
  );
}

/** How often each file was written by a built-in tool. @param {Story} story */
function changedFiles(story) {
  /** @type {Map<string, number>} */
  const files = new Map();
  for (const { writes, state } of story.all("tool"))
    if (writes && state === "ok") files.set(writes, (files.get(writes) ?? 0) + 1);
  return [...files];
}

/** @param {[string, number][]} files */
function drawChangedFiles(files) {
  const rows = files.map(([path, times]) =>
    el("li", "row unbroken", el("code", "grow", path), el("span", "dim number", plural(times, "change"))),
  );
  return panel(
    "Changed files",
    el("ul", "changed", ...rows),
    el("p", "dim", "What a shell command changed is not listed."),
  );
}

/** @param {string} title @param {HTMLElement[]} body */
function panel(title, ...body) {
  return el("section", "card stack", el("h2", {}, title), ...body);
}

/** @param {string} title @param {string} why */
function drawMissing(title, why) {
  return empty(title, `${why} `, el("a", { href: "/" }, "Show all runs"));
}

/** Opens the run whose id starts with what was given. @param {Visit} visit */
function findRunPage({ id, signal, redirect }) {
  const page = el("div");
  const prefix = id.toLowerCase();
  poll(signal, 1000, async () => {
    /** @type {RunPage} */
    const { runs, complete } = await get(`runs?limit=1000&q=${encodeURIComponent(prefix)}`, signal);
    const found = runs.filter((run) => run.id.startsWith(prefix));
    if (!complete) return;
    if (found.length === 1) return redirect(`/runs/${found[0].id}`);
    if (found.length) return redirect(`/?q=${prefix}`);
    show(page, true, () => drawMissing("There is no such run", `No run's id starts with ${id}.`));
  });
  return page;
}

/** @param {Visit} visit */
export function runPage(visit) {
  const { me, id, signal } = visit;
  if (id.length !== ID_DIGITS || /[^0-9a-f]/.test(id)) return findRunPage(visit);
  const story = new Story(id);
  const conversation = new Conversation(story);
  const [head, stats, timeline, files, composer] = Array.from({ length: 5 }, () => el("div"));
  const requests = new RequestList(visit);
  const flow = el("div", { class: "flow", tabindex: "0", role: "region", "aria-label": "Flow" });
  const flowPanel = panel("Flow", flow);
  const page = el(
    "div",
    "stack",
    head,
    stats,
    requests.element,
    flowPanel,
    el(
      "div",
      "columns",
      panel("Conversation", conversation.element, composer),
      el("div", "stack", files, panel("Timeline", timeline)),
    ),
  );
  /** @type {Result | undefined} */
  let run;

  /** @param {Result} run */
  function drawTimes(run) {
    const latest = story.nodes[0].end ?? 0;
    const now = isGoing(run.status) ? Math.max(Date.now(), latest) : latest;
    const second = Math.floor(now / 1000);
    show(stats, [story.seq, run.status, run.cost_usd, second], () => drawStats(run, story, now));
    // Every bar moves with the clock, so drawing them all for each event would make the page stutter.
    const look = [run.status, isGoing(run.status) ? second : story.seq];
    show(timeline, look, () => drawTimeline(story, now));
  }

  /** @param {Result} run @param {Pipeline} pipeline */
  function draw(run, pipeline) {
    visit.setTitle(`${run.name} ${id.slice(0, 8)} · ${run.status}`);
    show(head, [run.status, run.reason, run.error, run.obstacle], () => drawHead(run, story, me));
    flowPanel.hidden = story.isConversation;
    show(flow, [story.seq, run.status], () => drawFlow(story, pipeline, run.status));
    revealStep(flow);
    const changed = changedFiles(story);
    show(files, changed.length > 0 && changed, () => drawChangedFiles(changed));
    const isOpen = story.isConversation && run.status !== "done" && run.status !== "cancelled";
    show(composer, isOpen && may(me, "operator"), () => drawComposer(id));
    drawTimes(run);
    conversation.draw();
  }

  // Asking for a run that has ended makes the broker replay it, so events say when to ask.
  const refresh = poll(signal, 30000, async () => {
    try {
      /** @type {[Result, void]} */
      const [latest] = await Promise.all([get(`runs/${id}?detail=bare`, signal), story.update(signal)]);
      if (!run) follow(id, story.seq, signal, refresh, (delta) => conversation.stream(delta));
      run = latest;
      if (story.pipeline) draw(latest, story.pipeline);
      const origin = { name: latest.name, run_status: latest.status };
      await requests.update(latest.pending.map((request) => ({ ...request, ...origin })));
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
      fill(page, drawMissing("There is no such run", "It may have been pruned."));
    }
  });
  const clock = setInterval(() => run && isGoing(run.status) && drawTimes(run), 1000);
  signal.addEventListener("abort", () => clearInterval(clock));
  return page;
}
