// How each kind of node in a story is drawn, without its children.
import { get } from "./api.js";
import { drawPatch } from "./diff.js";
import { badge, el, lazyFold } from "./dom.js";
import { drawFiles } from "./files.js";
import { clock, duration, moment, plural } from "./format.js";
import { parse } from "./json.js";
import { drawText } from "./markdown.js";
import { drawCall } from "./request.js";
import { reveal, revealJson } from "./reveal.js";
import { drawSentRequest } from "./sent_request.js";
import { costOf } from "./story.js";

/** @import {Story} from "./story.js" */

const LINES_UNFOLDED = 30;
const COLOUR_CODES = /\x1b\[[0-9;]*[mK]/g;
/** @type {Record<string, string>} */
const STATES = { unknown: "outcome unknown", skipped: "not run", budget: "over budget" };

/** @param {string | undefined} state */
function drawState(state) {
  return state && state !== "done" && badge(state, null, STATES[state]);
}

/** @param {string} title @param {HTMLElement | null} body */
function folded(title, body) {
  return el("details", "aside", el("summary", {}, title), body);
}

/** A program's output. The middle of a long one is folded away.
 * @param {string} text @param {string} className */
function drawOutput(text, className) {
  const lines = text.replace(COLOUR_CODES, "").trimEnd().split("\n");
  /** @param {number} from @param {number} [to] */
  const part = (from, to) => el("pre", {}, lines.slice(from, to).join("\n"));
  const end = LINES_UNFOLDED / 3;
  if (lines.length <= LINES_UNFOLDED) return el("div", className, part(0));
  const middle = folded(`${plural(lines.length - 2 * end, "more line")}`, part(end, -end));
  return el("div", className, part(0, end), middle, part(-end));
}

/** Models do not always write valid JSON. @param {StoryNode} node */
function drawArguments({ kind, label, arguments: text = "" }) {
  try {
    if (kind === "tool") return drawCall(label, parse(text, true));
  } catch {
    // It is shown as it was written.
  }
  return el("pre", "quote", reveal(text));
}

/** The rest of it is fetched when it is opened. @param {StoryNode} node @param {Story} story */
function drawTool(node, story) {
  async function load() {
    /** @type {StoryNode} */
    const whole = await get(story.pathTo(node));
    return [
      drawArguments(whole),
      whole.error && el("p", "notice", whole.error),
      whole.text && drawOutput(whole.text, "output"),
      drawFiles(whole.attachments, story.pathTo(node)),
    ];
  }
  const took = node.end && node.end > node.start && duration(node.end - node.start);
  const summary = el(
    "summary",
    {},
    el("b", {}, node.label),
    el("code", "dim", revealJson(node.writes ?? node.preview ?? "")),
    el("span", "outcome", el("span", "dim", costOf([node]) || took || ""), drawState(node.state)),
  );
  return lazyFold("call", summary, load);
}

/** @param {StoryNode} node @param {Story} story @param {HTMLElement | undefined} draft */
function drawModelCall(node, story, draft) {
  const retry = node.retry_ms ? `Waits ${duration(node.retry_ms)}, and tries again.` : "";
  const isCut = node.state === "interrupted" || node.state === "unknown";
  return el(
    "div",
    "stack tight",
    node.fallback && el("p", "note", `Falls back to ${node.label ?? "another model"}`),
    drawSentRequest(story.run, node),
    node.reasoning && folded("Reasoning", el("div", "thought", node.reasoning)),
    node.error && el("p", "notice", node.error),
    retry && el("p", "note", retry),
    isCut && el("p", "note", "The model call was cut off"),
    node.kind === "summary" && node.text
      ? folded("Summary of the earlier context", drawText(node))
      : (draft ?? drawText(node)),
  );
}

/** @param {StoryNode} node */
function drawHeader(node) {
  return el(
    "header",
    {},
    el("b", {}, node.label),
    el("time", { class: "dim", title: moment(node.start) }, clock(node.start)),
    drawState(node.state),
    node.handoff && el("span", "dim", `hands over to ${node.handoff}`),
    el("span", "dim cost", costOf([node])),
  );
}

/** @param {StoryNode} node @param {Story} story @param {HTMLElement} [draft] @returns {HTMLElement} */
export function drawEntry(node, story, draft) {
  switch (node.kind) {
    case "group":
    case "part":
      return el(
        node.kind === "part" ? "summary" : "header",
        {},
        el("b", {}, node.label),
        node.text && el("span", { class: "one-line item", title: node.text.slice(0, 500) }, node.text),
        drawState(node.state),
        el("span", "dim cost", costOf([node])),
      );
    case "turn":
      return drawHeader(node);
    case "prompt":
      return el(
        "div",
        "stack tight",
        drawHeader(node),
        drawText(node),
        drawFiles(node.attachments, story.pathTo(node)),
      );
    case "call":
    case "summary":
      return drawModelCall(node, story, draft);
    case "answer":
      return node.text ? drawOutput(node.text, "text") : el("p", "dim", "No output.");
    case "tool":
    case "job":
      return drawTool(node, story);
    case "patch":
      return drawPatch(node.text ?? "");
    case "command":
      return node.state === "unknown"
        ? el("p", "note", "The command was cut off, and may have had effects")
        : el("div");
    case "approval":
      return el("p", "note", `Asked a person (${node.label}): ${node.text ?? "no answer yet"}`);
    case "error":
      return el("p", "notice trouble", node.text);
    default: {
      const when = node.label && node.end && `${node.label} at ${moment(node.end)}`;
      return el("p", "note", [when, node.text].filter(Boolean).join(": "));
    }
  }
}
