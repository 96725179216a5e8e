// A run's flow as a diagram, with the steps that are at work lit.
import { el } from "./dom.js";
import { isAtWork, money, plural } from "./format.js";
import { awaitsPerson, costOf, pathOf } from "./story.js";

/** @import {Story, Turn} from "./story.js" */

/** @param {Turn[]} turns of one step @param {string} status of the run */
function stateOf(turns, status) {
  const open = turns.filter((turn) => !turn.end);
  const parents = new Set(open.map((turn) => turn.place.match(/^(.*)@/)?.[1]));
  const works = (/** @type {Turn} */ turn) => !awaitsPerson(turn) && !parents.has(turn.place);
  if (isAtWork(status) && open.some(works)) return "running";
  if (turns.some(awaitsPerson)) return "waiting";
  if (open.length) return status === "failed" || status === "cancelled" ? status : "paused";
  // A turn that failed may have been taken again.
  const own = turns.filter((turn) => !turn.place.includes("@"));
  const latest = new Map(own.map((turn) => [turn.place, turn.finish]));
  return [...latest.values()].every((finish) => finish === "done") ? "done" : "failed";
}

/** @param {Pipeline} pipeline @param {string | undefined} name */
function kindOf(pipeline, name) {
  const agent = pipeline.agents.find((each) => each.name === name);
  if (agent?.pipeline) return "pipeline";
  if (agent?.applies_patch) return "patch";
  if (agent?.claude_code) return "Claude Code";
  return agent?.external ? "external" : (agent?.model?.name ?? "command");
}

/** @param {Step} step @param {number | undefined} round */
function captionOf(step, round) {
  const field = `${step.agent}.${step.field}`;
  if (step.name) return `${step.kind} ${step.name}`;
  if (step.kind === "apply") return `apply by ${field}`;
  if (step.kind === "route") return `route by ${field}`;
  if (step.kind === "for_each")
    return `for each of ${field}${step.jobs ? `, ${step.jobs} at a time` : ""}`;
  if (step.kind !== "repeat") return step.kind;
  const rounds = round ? `round ${round} of ${step.max}` : `at most ${step.max}`;
  return `repeat${step.agent ? ` until ${field} = ${step.equals}` : ""} · ${rounds}`;
}

/** @param {Story} story @param {Pipeline} pipeline @param {string} status */
export function drawFlow(story, pipeline, status) {
  /** @type {Map<string, Turn[]>} */
  const byPath = new Map();
  for (const turn of story.turns.values()) {
    // Delegates and the steps of a sub-pipeline count towards the step that they work for.
    const path = pathOf(turn.place.split("@")[0] ?? "");
    if (!byPath.get(path)?.push(turn)) byPath.set(path, [turn]);
  }

  /** @param {Step} step @param {string} path */
  function drawAgent(step, path) {
    const turns = byPath.get(path) ?? [];
    const state = turns.length ? stateOf(turns, status) : story.kept.has(path) ? "done" : "ahead";
    const cost = costOf(turns);
    const facts = [state, turns.length > 1 && plural(turns.length, "turn"), cost && money(cost)];
    return el(
      "div",
      { class: `step ${state}`, "aria-current": state === "running" && "step" },
      el("b", {}, step.agent),
      el(
        "span",
        {},
        state === "ahead" ? kindOf(pipeline, step.agent) : facts.filter(Boolean).join(" · "),
      ),
    );
  }

  /** @param {Step} step @param {string} path @returns {HTMLElement} */
  function draw(step, path) {
    if (step.kind === "agent") return drawAgent(step, path);
    const parts = (step.steps ?? []).map((inner, i) => {
      const drawn = draw(inner, `${path}/${i}`);
      if (step.kind !== "route") return drawn;
      const label = el("span", "case", inner.label ?? el("em", {}, "otherwise"));
      return el("div", "branch", label, drawn);
    });
    if (step.kind === "sequence")
      return el("div", "sequence", ...parts.map((part) => el("div", "link", part)));
    const caption = el("div", "caption", captionOf(step, story.rounds.get(path)));
    return el("div", "group", caption, el("div", "branches", ...parts));
  }
  return draw(pipeline.flow, "");
}
