// A list of requests in which nothing moves under the pointer: a tap that was meant for one request
// must never approve another. A closed request keeps its place, and new ones go at the end.
import { ApiError, get } from "./api.js";
import { el, fill } from "./dom.js";
import { count } from "./format.js";
import { RequestCard } from "./request.js";

const OPEN_MAX = 50;
// Past this many, closed requests are cleared as soon as no open one could move.
const CLOSED_MAX = 200;

/**
 * Keeps an element at its place in the window when what is above it grows or shrinks.
 * @param {HTMLElement} element @param {AbortSignal} signal
 */
function pin(element, signal) {
  const measure = () => element.getBoundingClientRect().top + scrollY;
  let [top, width, slack] = [measure(), innerWidth, 0];
  const observer = new ResizeObserver(() => {
    const [before, now] = [top, measure()];
    const isSameWindow = width === innerWidth && element.offsetHeight > 0;
    [top, width] = [now, innerWidth];
    if (!isSameWindow || now === before) return;
    // Room that was freed above stays empty. What does not fit into it is scrolled away.
    const excess = Math.max(now - before - slack, 0);
    slack = Math.max(slack - (now - before), 0);
    element.style.paddingTop = `${slack}px`;
    if (!excess) return;
    document.body.style.minHeight = `${scrollY + innerHeight + excess}px`;
    scrollBy(0, excess);
  });
  for (let at = /** @type {Element | null} */ (element); at; at = at.parentElement)
    for (let above = at.previousElementSibling; above; above = above.previousElementSibling)
      observer.observe(above);
  // The browser's own anchoring would scroll a second time.
  document.body.style.overflowAnchor = "none";
  signal.addEventListener("abort", () => {
    observer.disconnect();
    document.body.style.overflowAnchor = document.body.style.minHeight = "";
  });
}

/** Null if its run was pruned. @param {string} id @param {AbortSignal} signal */
export async function getRequest(id, signal) {
  try {
    return /** @type {Approval} */ (await get(`approvals/${id}`, signal));
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return null;
    throw error;
  }
}

export class RequestList {
  element = el("div", { class: "stack", hidden: true });
  /** @type {Map<string, RequestCard>} */
  #cards = new Map();
  /** The cards whose end the broker has told. @type {Set<string>} */
  #closed = new Set();
  #summary = el("span", "dim grow one-line");
  // Above the cards, so that none of them can come to be where it was tapped.
  #clear = el("button", { class: "quiet", click: () => this.#clearClosed() }, "Clear answered");
  #isPinned = false;
  #visit;

  /** @param {Visit} visit */
  constructor(visit) {
    this.#visit = visit;
  }

  #clearClosed() {
    for (const id of this.#closed) {
      this.#cards.get(id)?.element.remove();
      this.#cards.delete(id);
    }
    this.#closed.clear();
    this.#clear.disabled = true;
    this.element.hidden = !this.#cards.size;
  }

  /** @param {string} id @param {RequestCard} card */
  async #learnEnd(id, card) {
    const request = await getRequest(id, this.#visit.signal);
    // It may only be on another page of a long list.
    if (request?.state === "open") return;
    card.close(request?.answer);
    this.#closed.add(id);
  }

  /** @param {Approval[]} open @param {boolean} [hasMore] whether there are others too */
  async update(open, hasMore = false) {
    const ids = new Set(open.map((request) => request.id));
    const gone = [...this.#cards].filter(([id]) => !ids.has(id) && !this.#closed.has(id));
    await Promise.all(gone.map(([id, card]) => this.#learnEnd(id, card)));
    if (this.#closed.size > CLOSED_MAX && this.#closed.size === this.#cards.size)
      this.#clearClosed();
    let unlisted = 0;
    for (const request of open.toSorted((a, b) => a.seq - b.seq)) {
      const known = this.#cards.get(request.id);
      if (known) known.update(request);
      else if (this.#cards.size - this.#closed.size >= OPEN_MAX) unlisted++;
      else {
        const card = new RequestCard(request, this.#visit.me);
        this.#cards.set(request.id, card);
        this.element.append(card.element);
      }
    }
    fill(
      this.#summary,
      `${count(open.length)}${hasMore ? "+" : ""} waiting`,
      unlisted > 0 && `; the first ${OPEN_MAX} are shown`,
    );
    this.#clear.disabled = !this.#closed.size;
    this.element.hidden = !this.#cards.size;
    if (this.#isPinned || this.element.hidden || this.#visit.signal.aborted) return;
    this.#isPinned = true;
    this.element.prepend(el("div", "row unbroken", this.#summary, this.#clear));
    pin(this.element, this.#visit.signal);
  }
}
