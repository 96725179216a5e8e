// The page's copy of a run's story, which the gateway folds from its events.
import { get } from "./api.js";
import { money } from "./format.js";

/** A step's path in the flow's tree. @param {string} place */
export function pathOf(place) {
  return place.replace(/#\d+/g, "");
}

/** What these cost together, or "" if they called no model. @param {StoryNode[]} nodes */
export function costOf(nodes) {
  /** @param {"cost_nanousd" | "unconfirmed_nanousd" | "unpriced_calls"} field */
  const sum = (field) => nodes.reduce((total, node) => total + (node[field] ?? 0), 0);
  const [known, unconfirmed] = [sum("cost_nanousd") / 1e9, sum("unconfirmed_nanousd") / 1e9];
  if (sum("unpriced_calls")) return known ? `at least ${money(known)}` : "cost unknown";
  const parts = [known && money(known), unconfirmed && `${money(unconfirmed)} unconfirmed`];
  return parts.filter(Boolean).join(" + ");
}

/** Whether a reader should see it without having to look for it. @param {StoryNode} node */
export function isPressing(node) {
  return ["running", "waiting", "failed", "paused"].includes(node.state ?? "");
}

export class Story {
  /** @type {Pipeline | undefined} */
  pipeline;
  isConversation = false;
  seq = 0;
  /** By id. A node that changes is replaced. @type {StoryNode[]} */
  nodes = [];
  /** @type {number[][]} */
  #children = [];
  #path;

  /** @param {string} run */
  constructor(run) {
    this.run = run;
    this.#path = `runs/${run}/story`;
  }

  /** Fetches what has changed. @param {AbortSignal} signal */
  async update(signal) {
    /** @type {StoryPage} */
    const page = await get(`${this.#path}?after=${this.seq}`, signal);
    const unsorted = new Set();
    for (const node of page.nodes) {
      if (node.id && !this.nodes[node.id]) (this.#children[node.parent ?? 0] ??= []).push(node.id);
      if (node.kind === "part") unsorted.add(node.parent);
      this.nodes[node.id] = node;
    }
    const number = (/** @type {number} */ id) => this.nodes[id].number ?? 0;
    for (const id of unsorted) this.#children[id].sort((a, b) => number(a) - number(b));
    [this.seq, this.isConversation] = [page.seq, page.conversation];
    this.pipeline = page.pipeline ?? this.pipeline;
  }

  /** The address of all of a node. @param {StoryNode} node */
  pathTo(node) {
    return `${this.#path}?node=${node.id}`;
  }

  /** @param {StoryNode} node */
  childrenOf(node) {
    return (this.#children[node.id] ?? []).map((id) => this.nodes[id]);
  }

  /** @param {StoryNode["kind"]} kind */
  all(kind) {
    return this.nodes.filter((node) => node.kind === kind);
  }
}
