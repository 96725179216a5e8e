// A run's story as a tree. Only what is open is drawn, and only a window of a long list, so the
// work for each change does not grow with the run.
import { el, sync, visible } from "./dom.js";
import { drawEntry } from "./entry.js";
import { count } from "./format.js";
import { isPressing } from "./story.js";

/** @import {Story} from "./story.js" */
/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {HTMLElement} head
 * @property {HTMLElement} body its children
 * @property {number} limit how many of them are shown
 * @property {StoryNode} [node] as it was drawn
 * @property {boolean} [isChosen] the reader has opened or closed it
 */

const WINDOW = 40;
const WINDOW_STEP = 200;
// In a group with more parts than this, only the pressing ones and the last round start open.
const OPEN_PARTS_MAX = 8;
const encoder = new TextEncoder();

/** @param {StoryNode} group */
function isList(group) {
  return Boolean(group.label?.startsWith("for each")) && group.kind === "group";
}

export class Conversation {
  element = el("div", {
    class: "conversation",
    tabindex: "0",
    role: "region",
    "aria-label": "Conversation",
  });
  /** @type {Map<number, View>} */
  #views = new Map();
  /** The text of the model calls in flight. @type {Map<number, {element: HTMLElement, bytes: number}>} */
  #drafts = new Map();
  #follows = true;
  #frame = 0;
  #story;

  /** @param {Story} story */
  constructor(story) {
    this.#story = story;
    const box = this.element;
    let top = 0;
    box.addEventListener("scroll", () => {
      const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
      this.#follows = isAtEnd || (this.#follows && box.scrollTop >= top);
      top = box.scrollTop;
    });
    box.addEventListener("click", () => (this.#follows = false));
  }

  draw() {
    const root = this.#drawNode(this.#story.nodes[0], true);
    if (!root.parentNode) this.element.append(root);
    this.#settle();
  }

  /** Keeps the end in view, unless the reader has turned to something else. It waits for the next
   * frame, since measuring the page makes the browser lay it out. */
  #settle() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => {
      if (this.#follows) this.element.scrollTop = this.element.scrollHeight;
    });
  }

  /** @param {StoryNode} node */
  #viewOf({ id, kind }) {
    const known = this.#views.get(id);
    if (known) return known;
    const [head, body] = [el("div"), el("div", "children")];
    const element = el(kind === "part" ? "details" : "section", `node is-${kind}`, head, body);
    /** @type {View} */
    const view = { element, head, body, limit: WINDOW };
    if (kind === "part") {
      element.addEventListener("click", ({ target }) => {
        if (target instanceof Node && view.head.contains(target)) view.isChosen = true;
      });
      element.addEventListener("toggle", () => view.isChosen && this.draw());
    }
    this.#views.set(id, view);
    return view;
  }

  /** @param {number} call */
  #draftOf(call) {
    const draft = this.#drafts.get(call) ?? { element: el("div", "text draft"), bytes: 0 };
    this.#drafts.set(call, draft);
    return draft;
  }

  /** @param {View} view @param {StoryNode} node */
  #drawHead(view, node) {
    const isStreaming = node.kind === "call" && node.state === "running";
    if (node.kind === "call" && !isStreaming) this.#drafts.delete(node.number ?? 0);
    const draft = isStreaming ? this.#draftOf(node.number ?? 0).element : undefined;
    const head = drawEntry(node, this.#story, draft);
    if (view.head.hasAttribute("open")) head.setAttribute("open", "");
    if (view.head.querySelector(".sent[open]")) head.querySelector(".sent")?.setAttribute("open", "");
    const hadFocus = view.head === document.activeElement;
    view.head.replaceWith(head);
    if (hadFocus) head.focus({ preventScroll: true });
    [view.head, view.node] = [head, node];
  }

  /** @param {StoryNode} node @param {boolean} startsOpen */
  #drawNode(node, startsOpen) {
    const view = this.#viewOf(node);
    if (node.id && view.node !== node) this.#drawHead(view, node);
    const { element } = view;
    if (element instanceof HTMLDetailsElement && !view.isChosen) element.open = startsOpen;
    if (!(element instanceof HTMLDetailsElement) || element.open) this.#drawChildren(view, node);
    return element;
  }

  /** @param {View} view @param {StoryNode} node */
  #drawChildren(view, node) {
    const all = this.#story.childrenOf(node);
    if (!all.length) return;
    // A list is read from its start, and everything else from its latest entry.
    const cut = isList(node) ? view.limit : Math.max(all.length - view.limit, 0);
    const [before, after] = [all.slice(0, cut), all.slice(cut)];
    const outside = isList(node) ? after : before;
    const pressing = outside.filter(isPressing).slice(-WINDOW);
    const hidden = outside.length - pressing.length;
    const gap = hidden ? [null] : [];
    const shown = isList(node) ? [...before, ...gap, ...pressing] : [...pressing, ...gap, ...after];
    for (const child of shown) {
      const isLatest = !isList(node) && child === all.at(-1);
      if (child) this.#drawNode(child, all.length <= OPEN_PARTS_MAX || isPressing(child) || isLatest);
    }
    const click = () => {
      view.limit += WINDOW_STEP;
      this.#follows = false;
      this.draw();
    };
    const label = `Show ${isList(node) ? "more" : "earlier"} (${count(hidden)})`;
    sync(
      view.body,
      shown,
      (child) => String(child?.id),
      (child) => (child ? this.#viewOf(child).element : el("button", { class: "more", click }, label)),
      (child) => (child ? 0 : label),
    );
  }

  /** Deltas can overlap or be lost; the story later has the whole text. @param {Delta} delta */
  stream({ call, offset, text }) {
    const draft = this.#draftOf(call);
    const end = offset + encoder.encode(text).length;
    if (end <= draft.bytes) return;
    if (offset === 0) draft.element.replaceChildren();
    else if (offset < draft.bytes) return;
    draft.element.append(offset > draft.bytes ? " […] " : "", visible(text));
    draft.bytes = end;
    this.#settle();
  }
}
