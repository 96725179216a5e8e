// What a model was sent in one call. The gateway builds it again when it is asked for.
import { get } from "./api.js";
import { el, lazyFold } from "./dom.js";
import { saveFile } from "./files.js";
import { count } from "./format.js";
import { parse, stringify } from "./json.js";
import { costOf } from "./story.js";

// A browser takes seconds to lay out more than this, and attached files make requests far longer.
const CHARACTERS_SHOWN_MAX = 200000;
// It starts only after a quote or a comma, so that it never takes the end of an escape.
const BASE64 = /(?<=[",])[A-Za-z0-9+/]{2000,}={0,2}(?=")/g;

/** @param {string} run @param {number} number */
async function load(run, number) {
  /** @type {{body: string, checked: boolean}} */
  const { body, checked } = await get(`runs/${run}/request?number=${number}`);
  const content = new Blob([body], { type: "application/json" });
  const brief = body.replace(BASE64, (data) => `[${count(data.length)} characters of base64]`);
  const text = stringify(parse(brief, true));
  const isCut = text.length > CHARACTERS_SHOWN_MAX;
  const facts = [
    `${count(content.size)} bytes`,
    checked ? "matches the digest of what was sent" : "no digest of what was sent to check against",
    isCut && "only its start is shown",
  ];
  const click = () => saveFile(`${run.slice(0, 8)}-request-${number}.json`, content);
  return [
    el("pre", { class: "output", tabindex: "0" }, text.slice(0, CHARACTERS_SHOWN_MAX)),
    el(
      "div",
      "row unbroken",
      el("span", "note grow", facts.filter(Boolean).join(" · ")),
      el("button", { class: "quiet", click }, "Download"),
    ),
  ];
}

/** @param {string} run @param {StoryNode} call */
export function drawSentRequest(run, call) {
  const { request = 0, label, input_tokens, output_tokens = 0 } = call;
  const tokens = input_tokens && `${count(input_tokens)} in, ${count(output_tokens)} out`;
  const facts = [`Request ${request}`, label, tokens, costOf([call])];
  const summary = el("summary", {}, facts.filter(Boolean).join(" · "));
  return lazyFold("aside sent", summary, () => load(run, request));
}
