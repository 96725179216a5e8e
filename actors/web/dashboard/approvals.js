// The inbox, and the page that a request's link opens.
import { get, poll } from "./api.js";
import { el, empty, show } from "./dom.js";
import { outcomeOf, RequestCard, wish } from "./request.js";
import { getRequest, RequestList } from "./request_list.js";

/** @param {Visit} visit */
export function inboxPage(visit) {
  const [list, note] = [new RequestList(visit), el("div")];
  poll(visit.signal, 1000, async () => {
    /** @type {ApprovalPage} */
    const { approvals, next } = await get("approvals", visit.signal);
    await list.update(approvals, Boolean(next));
    show(note, !approvals.length, () =>
      el(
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
  return el("div", "stack narrow", el("h1", {}, "Approvals"), list.element, note);
}

/** @param {Approval} request */
function drawClosed(request) {
  const { answer } = request;
  return el(
    "div",
    "card stack",
    el("h2", {}, outcomeOf(answer)),
    el("p", "dim", `${wish(request)}.`, !answer && " Its run or its turn ended first."),
    answer?.text && el("div", "text quote", answer.text),
    el("p", {}, el("a", { href: `/runs/${request.run}` }, "Follow the run")),
  );
}

/** @param {Visit} visit */
export function approvalPage({ me, id, signal }) {
  const place = el("div");
  poll(signal, 2000, async () => {
    const request = await getRequest(id, signal);
    show(place, request?.state ?? "missing", () => {
      if (!request) return empty("There is no such request", "Its run may have been pruned.");
      return request.state === "open" ? new RequestCard(request, me).element : drawClosed(request);
    });
  });
  return el("div", "stack narrow", el("h1", {}, "Request for approval"), place);
}
