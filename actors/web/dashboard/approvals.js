// The inbox, and the page that a request's link opens.
import { ApiError, get, poll } from "./api.js";
import { el, empty, show, sync } from "./dom.js";
import { count, VERDICTS } from "./format.js";
import { drawRequest, wish } from "./request.js";

const SHOWN_MAX = 50;

/** @param {Visit} visit */
export function inboxPage({ me, signal }) {
  const [list, note] = [el("div", "stack"), el("div")];
  poll(signal, 1000, async () => {
    /** @type {ApprovalPage} */
    const { approvals, next } = await get("approvals", signal);
    const shown = approvals.sort((a, b) => a.seq - b.seq).slice(0, SHOWN_MAX);
    const hidden = approvals.length - shown.length;
    sync(
      list,
      shown,
      (request) => request.id,
      (request) => drawRequest(request, me),
    );
    show(note, (!shown.length || hidden || next) && [shown.length, hidden], () =>
      shown.length
        ? el("p", "dim", `${hidden && !next ? count(hidden) : "Still"} more wait behind these.`)
        : el(
            "div",
            "card",
            empty(
              "Nothing waits for a person",
              "A tool call that is not allowed, a plan, or a reply under ",
              el("code", {}, "approve:"),
              " appears here, and is counted in this tab's title.",
            ),
          ),
    );
  });
  return el("div", "stack narrow", el("h1", {}, "Approvals"), list, note);
}

/** @param {Approval} request */
function drawClosed(request) {
  const { answer } = request;
  return el(
    "div",
    "card stack",
    el(
      "h2",
      {},
      answer ? `This was ${VERDICTS[answer.verdict]} by ${answer.by}` : "This request is void",
    ),
    el("p", "dim", `${wish(request)}.`, !answer && " Its run or its turn ended first."),
    answer?.text && el("div", "text quote", answer.text),
    el("p", {}, el("a", { href: `/runs/${request.run}` }, "Follow the run")),
  );
}

/** @param {Visit} visit */
export function approvalPage({ me, id, signal }) {
  const place = el("div");
  poll(signal, 2000, async () => {
    /** @type {Approval | null} */
    const request = await get(`approvals/${id}`, signal).catch((error) => {
      if (error instanceof ApiError && error.status === 404) return null;
      throw error;
    });
    show(place, request?.state ?? "missing", () => {
      if (!request) return empty("There is no such request", "Its run may have been pruned.");
      return request.state === "open" ? drawRequest(request, me) : drawClosed(request);
    });
  });
  return el("div", "stack narrow", el("h1", {}, "Request for approval"), place);
}
