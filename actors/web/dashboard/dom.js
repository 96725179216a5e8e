// Building the page. Data only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | boolean | undefined | ((event: Event) => void)>} Attributes */

// Control characters, and those that reorder a line, are shown in any text. What a person approves
// needs more than that, and goes through reveal.js.
const INVISIBLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

/** @param {string} text */
export function visible(text) {
  return text
    .replaceAll("\r\n", "\n")
    .replace(INVISIBLE, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(
    ...children.flatMap((child) => (typeof child === "string" ? visible(child) : child || [])),
  );
}

/**
 * An attribute whose value is a function is a listener for the event of that name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string | Attributes} attributes or only its class @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

/** @type {WeakMap<Element, {key: string, look: string}>} */
const drawn = new WeakMap();
const FOCUSABLE = "a, button, input, [tabindex]";

/**
 * Makes the parent show these items, and draws again only those whose `look` has changed, so that
 * focus, selection and half-typed text survive a refresh.
 * @template Item
 * @param {Element} parent @param {Item[]} items @param {(item: Item) => string} keyOf
 * @param {(item: Item) => Element} draw @param {(item: Item) => unknown} lookOf
 */
export function sync(parent, items, keyOf, draw, lookOf = (item) => item) {
  const old = new Map([...parent.children].map((child) => [drawn.get(child)?.key, child]));
  let refocus = () => {};
  const wanted = items.map((item) => {
    const [key, look] = [keyOf(item), JSON.stringify(lookOf(item))];
    const before = old.get(key);
    if (before && drawn.get(before)?.look === look) return before;
    const element = draw(item);
    drawn.set(element, { key, look });
    const focused = [...(before?.querySelectorAll(FOCUSABLE) ?? [])].findIndex(
      (control) => control === document.activeElement,
    );
    const heir = element.querySelectorAll(FOCUSABLE)[focused];
    if (heir instanceof HTMLElement) refocus = () => heir.focus({ preventScroll: true });
    return element;
  });
  const kept = new Set(wanted);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const element of wanted) {
    if (element === next) next = element.nextElementSibling;
    else parent.insertBefore(element, next);
  }
  refocus();
}

/**
 * The same, for one thing.
 * @param {Element} parent @param {unknown} look @param {() => Element} draw
 */
export function show(parent, look, draw) {
  sync(parent, look ? [look] : [], () => "", draw);
}

/**
 * A fold whose content is fetched when it is first opened, and again if that has failed.
 * @param {string} className @param {HTMLElement} summary @param {() => Promise<Child[]>} load
 */
export function lazyFold(className, summary, load) {
  const body = el("div", "stack tight");
  let isLoaded = false;
  async function toggle() {
    if (!details.open || isLoaded) return;
    try {
      fill(body, ...(await load()));
      isLoaded = true;
    } catch (error) {
      fill(body, el("p", "notice trouble", /** @type {Error} */ (error).message));
    }
  }
  const details = el("details", { class: className, toggle }, summary, body);
  return details;
}

/** @param {string} title @param {Child[]} advice */
export function empty(title, ...advice) {
  return el("div", "empty", el("h2", {}, title), el("p", {}, ...advice));
}

/** @param {string} status @param {string | null} [reason] @param {string} [words] for the status */
export function badge(status, reason, words = status) {
  return el("span", `badge ${status}`, words, reason && ` · ${reason.replace("_", " ")}`);
}

/** A field for dollars. @param {Attributes} attributes */
export function amountInput(attributes) {
  return el("input", { type: "number", min: "0", step: "any", class: "amount", ...attributes });
}

/** A part of a bar, from 0 to 1. @param {string} kind @param {number} from @param {number} size */
export function segment(kind, from, size) {
  const part = el("i", kind);
  part.style.left = `${100 * from}%`;
  part.style.width = `${100 * size}%`;
  return part;
}

/** @param {string} label @param {Child[]} value */
export function stat(label, ...value) {
  return el("div", {}, el("dt", {}, label), el("dd", {}, ...value));
}

/** Says something for a while, to screen readers too. @param {string} text */
export function toast(text, isTrouble = false) {
  const note = el("p", isTrouble ? "toast trouble" : "toast", text);
  document.querySelector("#toasts")?.append(note);
  setTimeout(() => note.remove(), isTrouble ? 12000 : 4000);
}

/**
 * Runs an action with the controls disabled, and reports its failure.
 * @param {HTMLFieldSetElement} controls @param {() => Promise<unknown>} action
 */
export async function attempt(controls, action) {
  controls.disabled = true;
  try {
    await action();
  } catch (error) {
    toast(error instanceof Error ? error.message : String(error), true);
  }
  controls.disabled = false;
}

/** @param {Attributes} attributes @param {() => void} onSubmit @param {Child[]} children */
export function form(attributes, onSubmit, ...children) {
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    onSubmit();
  };
  return el("form", { ...attributes, submit }, ...children);
}
