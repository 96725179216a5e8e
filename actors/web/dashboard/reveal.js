// Text for a person who approves it, in which no character is hidden. common/base/reveal.h
// describes the notation. Here every newline is marked, since a line that wraps looks like one that
// ends.
import { el } from "./dom.js";

const BLANKS = String.raw`\p{Default_Ignorable_Code_Point}\u2800\ufffc\u{16fe4}\u{1d159}`;
const HIDDEN = String.raw`(?![ \t\n])[\p{C}\p{Z}${BLANKS}]`;
const MARKED = String.raw`${HIDDEN}|[⇥⏎\t\n]|<(?=U\+)| (?=\n|$)`;
// A browser would move the punctuation between two right-to-left words, such as a shell's > or ;.
const RIGHT_TO_LEFT = String.raw`(?:(?=[\p{L}\p{M}])[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}])+`;
const SPECIAL = new RegExp(`(${MARKED})|${RIGHT_TO_LEFT}(?: ${RIGHT_TO_LEFT})*`, "gu");
// Past this many, marks are plain text, since each element costs the browser time.
const HIGHLIGHTS_MAX = 5000;

/** @param {string} character */
function markOf(character) {
  if (character === "\t") return "⇥\t";
  if (character === "\n") return "⏎\n";
  return `<U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}>`;
}

/** @param {string} text */
export function reveal(text) {
  const shown = el("span", "revealed");
  let [copied, highlights, plain] = [0, 0, ""];
  for (const { 0: found, 1: marked, index } of text.matchAll(SPECIAL)) {
    plain += text.slice(copied, index);
    copied = index + found.length;
    if (!marked) shown.append(plain, el("bdi", {}, found));
    else if (highlights++ < HIGHLIGHTS_MAX)
      shown.append(plain, el("mark", /[\t\n]/.test(found) ? "spacing" : "", markOf(found)));
    plain = marked && highlights > HIGHLIGHTS_MAX ? plain + markOf(found) : "";
  }
  shown.append(plain + text.slice(copied));
  return shown;
}

/** JSON of the same value, with \u escapes for the hidden characters. @param {string} json */
export function revealJson(json) {
  /** @param {string} unit */
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return json.replace(new RegExp(HIDDEN, "gu"), (found) => found.split("").map(escape).join(""));
}
