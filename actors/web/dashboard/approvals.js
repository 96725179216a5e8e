// The inbox, and the page that a request's link opens.
import { get, poll } from "./api.js";
import { el, empty, show } from "./dom.js";
import { RequestCard, wish } from "./request.js";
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

/** The one open request whose id starts so, if there is one.
 * @param {string} prefix @param {AbortSignal} signal */
async function findOpen(prefix, signal) {
  /** @type {ApprovalPage} */
  const { approvals, next } = await get("approvals", signal);
  const found = approvals.filter((request) => request.id.startsWith(prefix));
  return found.length === 1 && !next ? found[0] : undefined;
}

/** @param {Visit} visit */
export function approvalPage({ me, id, signal, redirect, setTitle }) {
  const place = el("div");
  /** It is kept when the request closes, with whatever was typed in it. @type {RequestCard} */
  let card;
  poll(signal, 2000, async () => {
    const request = await getRequest(encodeURIComponent(id.toLowerCase()), signal);
    const meant = !request && (await findOpen(id.toLowerCase(), signal));
    if (meant && meant.id !== id) return redirect(`/approvals/${meant.id}`);
    if (!request)
      return show(place, "missing", () => empty("There is no such request", "Its run may have been pruned."));
    setTitle(wish(request));
    show(place, "card", () => (card = new RequestCard(request, me)).element);
    card.update(request);
    if (request.state === "open") return;
    card.close(request.answer);
    card.showEdit(request);
  });
  return el("div", "stack narrow", el("h1", {}, "Request for approval"), place);
}
