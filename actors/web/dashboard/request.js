// One request for approval, in full, with the means to answer it.
import { may, parse, send } from "./api.js";
import { attempt, el, fill, form, toast } from "./dom.js";
import { moment, VERDICTS } from "./format.js";

/** Each text is shown as it is, so that a script or a file can be read. @param {unknown} value */
export function drawArguments(value) {
  if (!value || Object.getPrototypeOf(value) !== Object.prototype)
    return el("pre", {}, JSON.stringify(value, null, 2));
  const fields = Object.entries(value).flatMap(([name, field]) => [
    el("dt", {}, name),
    el("dd", {}, el("pre", {}, typeof field === "string" ? field : JSON.stringify(field, null, 2))),
  ]);
  return fields.length ? el("dl", "arguments", ...fields) : el("p", "dim", "No arguments.");
}

/** @param {Approval} request */
export function wish(request) {
  if (request.kind === "tool") return `${request.agent} wants to run ${request.tool}`;
  return `${request.agent} has a ${request.kind} for review`;
}

/** @param {Approval} request */
function drawSubject(request) {
  if (request.kind === "reply") return el("div", "text quote", request.text);
  if (request.kind === "tool") return drawArguments(request.arguments);
  const calls = (request.calls ?? []).map((call) =>
    el("li", {}, el("code", {}, call.tool), drawArguments(call.arguments)),
  );
  return el("ol", "plan", ...calls);
}

/** @param {Approval} request */
function drawControls(request) {
  const controls = el("fieldset");
  const noun = request.kind === "tool" ? "call" : request.kind;
  /** @param {() => {verdict: string, text?: string, arguments?: unknown}} read */
  const answer = (read) =>
    attempt(controls, async () => {
      const body = read();
      const { warning } = await send("POST", `approvals/${request.id}`, body);
      toast(warning ?? `You have ${VERDICTS[body.verdict]} the ${noun}.`, Boolean(warning));
    });

  /** @param {string} label @param {string} action @param {HTMLTextAreaElement} box @param {() => void} onSubmit */
  function ask(label, action, box, onSubmit) {
    const back = () => {
      fill(controls, choices);
      choices.querySelectorAll("button")[1].focus();
    };
    const buttons = el(
      "div",
      "row",
      el("button", action.startsWith("Reject") ? "danger" : "primary", action),
      el("button", { type: "button", click: back }, "Back"),
    );
    fill(controls, form({ class: "stack" }, onSubmit, el("label", {}, label, box), buttons));
    box.focus();
  }
  function revise() {
    const box = el("textarea", { rows: "3", required: true });
    ask("What should change?", "Send back", box, () =>
      answer(() => ({ verdict: "revise", text: box.value })),
    );
  }
  function reject() {
    const box = el("textarea", { rows: "2" });
    const action = request.kind === "reply" ? "Reject and cancel the run" : `Reject the ${noun}`;
    ask("Reason (optional)", action, box, () =>
      answer(() => ({ verdict: "reject", text: box.value })),
    );
  }
  function edit() {
    const box = el(
      "textarea",
      { rows: "8", class: "code", spellcheck: "false" },
      JSON.stringify(request.arguments, null, 2),
    );
    ask("Arguments, as JSON", "Approve with these", box, () =>
      answer(() => ({ verdict: "approve", arguments: parse(box.value) })),
    );
  }
  /** @param {Event} event */
  function approve(event) {
    // The second click of a double one could land on the next request, which has just moved up.
    if (!(event instanceof MouseEvent && event.detail > 1)) answer(() => ({ verdict: "approve" }));
  }
  const choices = el(
    "div",
    "row",
    el("button", { class: "primary", click: approve }, "Approve"),
    el("button", { click: revise }, "Revise"),
    el("button", { click: reject }, "Reject"),
    request.kind === "tool" && el("button", { click: edit }, "Edit arguments"),
  );
  fill(controls, choices);
  return controls;
}

/** @param {string} url */
async function copy(url) {
  try {
    await navigator.clipboard.writeText(url);
    toast("The link is copied. Whoever opens it signs in with their own token.");
  } catch {
    // Without TLS a browser offers no clipboard.
    prompt("The link to this request", url);
  }
}

/** @param {Approval} request */
function drawOrigin({ name, task, run, time, kind, workspace }) {
  return [
    name && el("p", {}, el("a", { href: `/runs/${run}` }, name), task && ` · ${task}`),
    el("p", "dim", moment(time), kind !== "reply" && ` · in ${workspace}`),
  ];
}

/** @param {Approval} request @param {Me} me */
export function drawRequest(request, me) {
  const link = el("button", { class: "quiet", click: () => copy(request.url) }, "Copy link");
  return el(
    "article",
    { class: "card request stack", "aria-label": wish(request) },
    el(
      "header",
      {},
      el("div", "row unbroken", el("h2", "grow", wish(request)), link),
      ...drawOrigin(request),
    ),
    request.caution && el("p", "notice", request.caution),
    drawSubject(request),
    may(me, "approver")
      ? drawControls(request)
      : el("p", "dim", "An observer's token cannot answer."),
  );
}
