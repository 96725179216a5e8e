// One request for approval, in full, with the means to answer it.
import { may, send } from "./api.js";
import { drawChange } from "./diff.js";
import { attempt, el, fill, form, show, toast } from "./dom.js";
import { moment, taskStart, VERDICTS } from "./format.js";
import { isJson, isObject, stringify } from "./json.js";
import { reveal, revealJson } from "./reveal.js";

/**
 * A string is shown bare, so that a script can be read, unless it would pass for another value.
 * @param {unknown} value
 */
function drawValue(value) {
  const isBare = typeof value === "string" && value && (value.includes("\n") || !isJson(value));
  if (isBare) return el("pre", {}, reveal(value));
  const json = el("pre", "json");
  for (const line of stringify(value).split("\n"))
    json.append(json.firstChild ? "\n" : "", reveal(line));
  return json;
}

/** @param {unknown} value */
function drawArguments(value) {
  if (!isObject(value)) return drawValue(value);
  const fields = Object.entries(value).flatMap(([name, field]) => [
    el("dt", {}, reveal(name)),
    el("dd", {}, drawValue(field)),
  ]);
  return fields.length ? el("dl", "arguments", ...fields) : el("p", "dim", "No arguments.");
}

/** @param {string | null | undefined} tool @param {unknown} value its arguments */
export function drawCall(tool, value) {
  const change = drawChange(tool, value);
  if (!change) return drawArguments(value);
  const hasRest = Object.keys(change.rest).length > 0;
  return el("div", "stack tight", change.element, hasRest && drawArguments(change.rest));
}

/** @param {Approval["answer"]} answer */
function outcomeOf(answer) {
  return answer ? `This was ${VERDICTS[answer.verdict]} by ${answer.by}` : "This request is void";
}

/** @param {Approval} request */
export function wish(request) {
  if (request.kind === "tool") return `${request.agent} wants to run ${request.tool}`;
  if (request.kind !== "question") return `${request.agent} has a ${request.kind} for review`;
  const who = request.parent ? `${request.agent}, for ${request.parent},` : request.agent;
  if (request.elicitation) return `${who} has a question from the MCP server ${request.elicitation.server}`;
  return `${who} has a question`;
}

/** A server's URL is shown as text, so that no stray click opens it. @param {Approval} request */
function drawQuestion({ text, choices, elicitation }) {
  const fields = !choices && elicitation?.form?.properties;
  return el(
    "div",
    "stack",
    el("div", "text quote", reveal(text ?? "")),
    fields ? drawArguments(fields) : false,
    fields ? el("p", "dim", "Give one field's value as it is, and several as a JSON object.") : false,
    elicitation?.url && el("pre", {}, reveal(elicitation.url)),
  );
}

/** @param {Approval} request */
function drawSubject(request) {
  if (request.kind === "question") return drawQuestion(request);
  if (request.kind === "reply")
    return request.text
      ? el("div", "text quote", reveal(request.text))
      : el("p", "dim", "No output.");
  if (request.kind === "tool") return drawCall(request.tool, request.arguments);
  const calls = (request.calls ?? []).map((call) =>
    el("li", {}, el("code", {}, reveal(call.tool)), drawCall(call.tool, call.arguments)),
  );
  return el("ol", "plan", ...calls);
}

/** @param {Approval} request */
function drawEditor(request) {
  const box = el(
    "textarea",
    { rows: "8", class: "code", spellcheck: "false" },
    revealJson(stringify(request.arguments)),
  );
  // What is pasted may hide characters too.
  box.addEventListener("input", () => {
    const shown = revealJson(box.value);
    if (shown === box.value) return;
    const caret = revealJson(box.value.slice(0, box.selectionEnd)).length;
    box.value = shown;
    box.setSelectionRange(caret, caret);
  });
  return box;
}

/** The text goes as it was typed, so that no number is rounded. @param {string} text */
function approvalWith(text) {
  if (!isJson(text) || !isObject(JSON.parse(text)))
    throw new Error("The arguments must be one JSON object. Check its quotes, commas and braces.");
  return `{"verdict": "approve", "arguments": ${text}}`;
}

/** @param {Approval} request @param {(verdict: string) => void} onAnswered */
function drawControls(request, onAnswered) {
  const controls = el("fieldset");
  const noun = request.kind === "tool" ? "call" : request.kind;
  /** @param {string} verdict @param {() => object | string} [body] */
  const answer = (verdict, body = () => ({ verdict })) =>
    attempt(controls, async () => {
      const { warning } = await send("POST", `approvals/${request.id}`, body());
      onAnswered(verdict);
      if (warning) toast(warning, true);
    });

  /** @param {string} label @param {string} action @param {HTMLTextAreaElement} box @param {() => void} onSubmit */
  function ask(label, action, box, onSubmit) {
    const back = () => {
      // If it shrank, the next request would move up under the pointer.
      controls.style.minHeight = `${controls.getBoundingClientRect().height}px`;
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
      answer("revise", () => ({ verdict: "revise", text: box.value })),
    );
  }
  function reject() {
    const box = el("textarea", { rows: "2" });
    const action = request.kind === "reply" ? "Reject and cancel the run" : `Reject the ${noun}`;
    ask("Reason (optional)", action, box, () =>
      answer("reject", () => ({ verdict: "reject", text: box.value })),
    );
  }
  function edit() {
    const box = drawEditor(request);
    ask("Arguments, as JSON", "Approve with these", box, () =>
      answer("approve", () => approvalWith(box.value)),
    );
  }
  /** @param {Event} event */
  function approve(event) {
    // The first click of a double one may have been on a link that led here.
    if (!(event instanceof MouseEvent && event.detail > 1)) answer("approve");
  }
  /** @param {string} text */
  const answerWith = (text) => answer("answer", () => ({ verdict: "answer", text }));
  function write() {
    const box = el("textarea", { rows: "3", required: true });
    ask("Your answer", "Send", box, () => answerWith(box.value));
  }
  const isQuestion = request.kind === "question";
  const wantsText = isQuestion && (!request.elicitation || Boolean(request.elicitation.form));
  const choices = el(
    "div",
    "row",
    ...(request.choices ?? []).map((text) =>
      el("button", { click: () => answerWith(text) }, reveal(text)),
    ),
    wantsText
      ? el("button", { class: "primary", click: write }, "Write an answer")
      : el("button", { class: "primary", click: approve }, "Approve"),
    !isQuestion && el("button", { click: revise }, "Revise"),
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
function drawOrigin({ name, task, run }) {
  return [el("a", { href: `/runs/${run}` }, name ?? `Run ${run}`), task && ` · ${taskStart(task)}`];
}

/** Only its reader's own clicks change its size, so that no card below it moves unexpectedly. */
export class RequestCard {
  element;
  #controls;
  #origin = el("p");
  #outcome = el("div", { class: "answer", role: "status" });
  // Its room is kept, whether or not it says anything.
  #pause = el("p", "pause warn one-line");
  #isNamed;
  #isClosed = false;
  #isAnsweredHere = false;
  #edit = el("div", "stack tight");

  /** @param {Approval} request @param {Me} me */
  constructor(request, me) {
    const link = el("button", { class: "quiet", click: () => copy(request.url) }, "Copy link");
    const where = request.kind === "reply" ? [] : [" · in ", reveal(request.workspace)];
    this.#controls = may(me, "approver")
      ? drawControls(request, (verdict) => {
          this.#isAnsweredHere = true;
          this.close({ verdict, by: me.name });
        })
      : el("p", "dim", "An observer cannot answer.");
    this.#isNamed = Boolean(request.name);
    this.#origin.className = this.#isNamed ? "" : "one-line";
    fill(this.#origin, ...drawOrigin(request));
    this.element = el(
      "article",
      { class: "card request stack", "aria-label": wish(request) },
      el(
        "header",
        {},
        el("div", "row unbroken", el("h2", "grow", reveal(wish(request))), link),
        this.#origin,
        el("p", "dim", moment(request.time), ...where),
      ),
      request.caution && el("p", "notice", request.caution),
      drawSubject(request),
      this.#edit,
      el("div", {}, this.#pause, el("div", "answering", this.#controls, this.#outcome)),
    );
    this.update(request);
  }

  /** The gateway may learn the name of a request's run only later. @param {Approval} request */
  update(request) {
    const isPaused = request.run_status === "paused" && !this.#isClosed;
    fill(this.#pause, isPaused && "Paused: nothing runs until it is resumed.");
    if (this.#isNamed || !request.name) return;
    this.#isNamed = true;
    fill(this.#origin, ...drawOrigin(request));
  }

  /** @param {Approval["answer"]} answer none if the request is void */
  close(answer) {
    this.element.classList.add("closed");
    this.#controls.inert = true;
    this.#isClosed = true;
    const unsent = !this.#isAnsweredHere && this.#controls.querySelector("textarea")?.value;
    fill(this.#pause);
    show(this.#outcome, answer ?? "void", () =>
      el(
        "div",
        {},
        el("b", {}, outcomeOf(answer)),
        answer?.verdict === "approve" && Boolean(answer.arguments) && ", with edited arguments",
        answer?.time ? el("span", "dim", ` on ${moment(answer.time)}`) : "",
        answer?.text && `: ${answer.text}`,
        unsent && el("p", "dim", "What you had written was not sent:"),
        unsent && el("pre", "quote", unsent),
      ),
    );
  }

  /** Makes the card taller, so it is only for one that stands alone. @param {Approval} request */
  showEdit({ tool, answer }) {
    if (answer?.verdict === "approve" && answer.arguments && !this.#edit.firstChild)
      fill(this.#edit, el("h2", {}, "As edited and approved"), drawCall(tool, answer.arguments));
  }
}
