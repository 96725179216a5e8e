// The schedules, each with its last run and its next.
import { badge, el, stat } from "./dom.js";
import { duration, moment, plural } from "./format.js";

/** @param {Schedule} schedule */
function drawSchedule({ name, cron, tz, every_ms, served, next, last_run, last_tick, skipped, skip_reason }) {
  const timing = cron ? `${cron} (${tz ?? "UTC"})` : `every ${duration(every_ms ?? 0)}`;
  const last = last_run ? el("a", { href: `/runs/${last_run}` }, moment(last_tick ?? 0)) : "none yet";
  return el(
    "section",
    "card stack tight schedule",
    el("div", "row", el("h2", "grow", name), el("code", "tag", timing), !served && badge("paused", null, "not served")),
    el("dl", "stats", stat("Last run", last), stat("Next run", served ? moment(next) : "none, until it is served")),
    skipped > 0 && el("p", "warn", `${plural(skipped, "tick")} started no run`, skip_reason && `: ${skip_reason}`),
  );
}

/** @param {Schedule[]} schedules */
export function drawSchedules(schedules) {
  return el("div", "stack", el("h1", {}, "Schedules"), el("div", "tiles", ...schedules.map(drawSchedule)));
}
