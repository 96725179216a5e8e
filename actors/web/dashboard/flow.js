// A run's flow as a diagram, with the steps that are at work lit.
import { el } from "./dom.js";
import { isAtWork, plural } from "./format.js";
import { costOf, pathOf } from "./story.js";

/** @import {Story} from "./story.js" */

/** Not a delegate's, or that of a step of a sub-pipeline. @param {StoryNode} turn */
function isOwn(turn) {
  return !turn.place?.includes("@");
}

/** @param {StoryNode[]} turns of one step @param {string} status of the run */
function stateOf(turns, status) {
  const open = turns.filter((turn) => !turn.end);
  const parents = new Set(open.map((turn) => turn.place?.match(/^(.*)@/)?.[1]));
  const works = (/** @type {StoryNode} */ turn) =>
    turn.state === "running" && !parents.has(turn.place ?? "");
  if (isAtWork(status) && open.some(works)) return "running";
  if (turns.some((turn) => turn.state === "waiting")) return "waiting";
  if (open.length) return status === "cancelled" ? status : "paused";
  return turns.some((turn) => isOwn(turn) && turn.state === "failed") ? "failed" : "done";
}

/** @type {WeakMap<Element, string>} */
const revealed = new WeakMap();

/** Scrolls a wide flow to the step that matters, whenever that becomes another step.
 * @param {HTMLElement} box */
export function revealStep(box) {
  const step = box.querySelector(".failed") ?? box.querySelector(".waiting, .running, .paused");
  if (!(step instanceof HTMLElement) || revealed.get(box) === step.dataset.path) return;
  revealed.set(box, step.dataset.path ?? "");
  const [inner, outer] = [step.getBoundingClientRect(), box.getBoundingClientRect()];
  box.scrollLeft += inner.left - outer.left - Math.max(outer.width - inner.width, 0) / 2;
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
  /** @type {Map<string, StoryNode[]>} */
  const byPath = new Map();
  for (const turn of story.all("turn")) {
    // Delegates and the steps of a sub-pipeline count towards the step that they work for.
    const path = pathOf(turn.place?.split("@")[0] ?? "");
    if (!byPath.get(path)?.push(turn)) byPath.set(path, [turn]);
  }

  const groups = new Map(story.all("group").map((group) => [pathOf(group.place ?? ""), group]));
  // A repeat that failed though none of its rounds did has run out of rounds.
  const spent = story
    .all("group")
    .filter((group) => group.number && group.state === "failed")
    .filter((group) => !story.childrenOf(group).some((round) => round.state))
    .map((group) => pathOf(group.place ?? ""));

  /** @param {Step} step @param {string} path */
  function drawAgent(step, path) {
    const turns = byPath.get(path) ?? [];
    const state = turns.length ? stateOf(turns, status) : "ahead";
    const cost = costOf(turns.filter(isOwn));
    const facts = [state, turns.length > 1 && plural(turns.length, "turn"), cost];
    return el(
      "div",
      { class: `step ${state}`, "data-path": path, "aria-current": state === "running" && "step" },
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
    const [group, isSpent] = [groups.get(path), spent.includes(path)];
    const caption = el(
      "div",
      "caption",
      captionOf(step, group && story.childrenOf(group).length),
      isSpent && " · no rounds left",
    );
    const attributes = { class: isSpent ? "group failed" : "group", "data-path": path };
    return el("div", attributes, caption, el("div", "branches", ...parts));
  }
  return draw(pipeline.flow, "");
}
