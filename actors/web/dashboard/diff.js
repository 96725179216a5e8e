// Changes to a file, line by line.
import { el } from "./dom.js";
import { isObject } from "./json.js";
import { reveal } from "./reveal.js";

// Past this many pairs of lines, the changed middle is shown as wholly removed and then added.
const PAIRS_MAX = 1e6;
// Past this many lines, neighbours of one kind share an element.
const ROWS_MAX = 2000;
/** @type {Record<string, string>} */
const CLASSES = { "-": "removed", "+": "added", " ": "same" };

/** @typedef {[sign: string, line: string]} Row */

/** Each keeps its newline, so that a change to the last one shows. @param {string} text */
function linesOf(text) {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

/** @param {string} sign @param {string[]} lines @returns {Row[]} */
function signed(sign, lines) {
  return lines.map((line) => [sign, line]);
}

/** By the longest common subsequence. @param {string[]} old @param {string[]} fresh */
function compare(old, fresh) {
  if (old.length * fresh.length > PAIRS_MAX) return [...signed("-", old), ...signed("+", fresh)];
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(fresh.length + 1));
  for (let i = old.length; i-- > 0; )
    for (let j = fresh.length; j-- > 0; )
      common[i][j] =
        old[i] === fresh[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  /** @type {Row[]} */
  const rows = [];
  let [i, j] = [0, 0];
  while (i < old.length && j < fresh.length) {
    if (old[i] === fresh[j]) {
      rows.push([" ", old[i++]]);
      j++;
    } else if (common[i + 1][j] >= common[i][j + 1]) rows.push(["-", old[i++]]);
    else rows.push(["+", fresh[j++]]);
  }
  return [...rows, ...signed("-", old.slice(i)), ...signed("+", fresh.slice(j))];
}

/** @param {Row[]} rows */
function drawRows(rows) {
  const box = el("div", "diff");
  for (let i = 0; i < rows.length; ) {
    let [sign, text] = rows[i++];
    while (i > ROWS_MAX && rows[i]?.[0] === sign) text += rows[i++][1];
    box.append(el("div", { class: CLASSES[sign] ?? "dim", "data-sign": sign }, reveal(text)));
  }
  return box;
}

/** A unified diff, among other text. @param {string} text */
export function drawPatch(text) {
  let isInHunk = false;
  /** @type {Row[]} */
  const rows = linesOf(text).map((line) => {
    if (isInHunk && line[0] in CLASSES) return [line[0], line.slice(1)];
    isInHunk = line.startsWith("@@") || (isInHunk && line[0] === "\\");
    return ["", line];
  });
  return drawRows(rows);
}

/**
 * A call of a built-in tool that changes a file, and the arguments that the picture leaves out.
 * Null for any other call.
 * @param {string | null | undefined} tool @param {unknown} value
 */
export function drawChange(tool, value) {
  if (!isObject(value) || typeof value.path !== "string") return null;
  const { path, ...others } = value;
  /** @param {string} what @param {Row[]} rows @param {Record<string, unknown>} rest */
  const change = (what, rows, rest) => ({
    element: el("div", "stack tight", el("p", {}, el("code", "tag", reveal(path)), what), drawRows(rows)),
    rest,
  });
  const { content, ...besideContent } = others;
  if (tool === "write_file" && typeof content === "string") {
    const what = " gets this text. Anything that it held is overwritten.";
    return change(what, signed("+", linesOf(content)), besideContent);
  }
  const { old_text: old, new_text: fresh, ...besideTexts } = others;
  if (tool !== "edit_file" || typeof old !== "string" || typeof fresh !== "string") return null;
  return change(" gets this edit:", compare(linesOf(old), linesOf(fresh)), besideTexts);
}
