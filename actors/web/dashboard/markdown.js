// Builds a reply from the tree that the gateway made of its Markdown. No HTML is ever parsed, and
// nothing is fetched.
import { el, visible } from "./dom.js";

/** @type {(keyof HTMLElementTagNameMap)[]} */
// prettier-ignore
const PLAIN = ["blockquote", "code", "del", "em", "hr", "li", "p", "pre", "strong", "table",
  "tbody", "td", "th", "thead", "tr", "ul"];

/** @param {string} name @param {string | number | null} attribute */
function elementFor(name, attribute) {
  const address = String(attribute);
  if (name === "a" && /^(https?:\/\/|mailto:)/i.test(address))
    return el("a", { href: address, title: address, rel: "noreferrer", target: "_blank" });
  if (name === "img") return el("span", { class: "unloaded", title: address }, "Image, not loaded: ");
  if (name === "ol") return el("ol", { start: address });
  // The page's own headings stay above a reply's.
  if (/^h\d$/.test(name)) return el(name < "h3" ? "h3" : "h4");
  return el(PLAIN.find((tag) => tag === name) ?? (name === "div" ? "div" : "span"));
}

/** @param {Markdown} tree */
function build([name, attribute, ...children]) {
  const element = elementFor(name, attribute);
  for (const child of children)
    element.append(typeof child === "string" ? visible(child) : build(child));
  return element;
}

/** @param {StoryNode} node */
export function drawText({ text, markdown }) {
  if (!markdown) return text ? el("div", "text", text) : null;
  const element = build(markdown);
  element.className = "text markdown";
  return element;
}
