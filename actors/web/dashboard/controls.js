// What an operator can do to a run: stop it, resume it past what stopped it, and talk to it.
import { send } from "./api.js";
import { raiseBudget } from "./budgets.js";
import { amountInput, attempt, el, fill, form } from "./dom.js";
import { pickedFiles } from "./files.js";
import { isGoing, money, plural } from "./format.js";

/** @import {Story} from "./story.js" */

/** Only the ceiling that stopped the run is offered. @param {Result} run */
function drawCeiling({ cause, max_usd }) {
  /** @param {string} label */
  const input = (label) => amountInput({ class: "ceiling", placeholder: label, "aria-label": label });
  if (cause?.kind === "shared_budget") return input(`New ceiling of ${cause.name}, $`);
  if (cause?.kind !== "run_budget") return null;
  return input(`New total for this run${max_usd ? ` (now ${money(max_usd)})` : ", $"}`);
}

/** @param {Result} run @param {Story} story @param {HTMLFieldSetElement} controls */
function drawResume(run, story, controls) {
  const [ceiling, rerun] = [drawCeiling(run), run.reason === "outcome_unknown"];
  const shared = run.cause?.kind === "shared_budget" && run.cause.name;
  /** @param {boolean} reload */
  function resume(reload) {
    if (rerun && !confirm("A command may already have had effects. Run it again?")) return;
    const usd = ceiling?.value ? Number(ceiling.value) : undefined;
    attempt(controls, async () => {
      if (shared && usd !== undefined) await raiseBudget(shared, usd);
      const budget_usd = shared ? undefined : usd;
      await send("POST", `runs/${run.id}/resume`, { rerun, reload, budget_usd });
    });
  }
  const file = story.pipeline?.file;
  // A run that failed would mostly fail again in the same way, unless its file has been edited.
  const prefersReload = Boolean(file) && run.status === "failed";
  const reload = { type: "button", title: file, click: () => resume(true) };
  return form(
    { class: "row" },
    () => resume(false),
    ceiling,
    prefersReload && el("button", { ...reload, class: "primary" }, "Reload the file and resume"),
    el("button", prefersReload ? "" : "primary", rerun ? "Run it again" : "Resume"),
    file && !prefersReload && el("button", reload, "Reload the file and resume"),
  );
}

/** @param {Result} run @param {Story} story */
export function drawControls(run, story) {
  const controls = el("fieldset", "row");
  /** @param {string} verb @param {string | false} warning */
  function order(verb, warning) {
    if (!warning || confirm(warning)) attempt(controls, () => send("POST", `runs/${run.id}/${verb}`));
  }
  function interrupt() {
    const jobs = story.all("job").filter((job) => job.state === "running");
    const commands = jobs.map((job) => `\n${job.preview}`).join("");
    order("interrupt", jobs.length > 0 && `This kills ${plural(jobs.length, "job")}:${commands}`);
  }
  const cancel = () => order("cancel", "Cancel this run for good? It cannot be resumed.");
  fill(
    controls,
    isGoing(run.status) && el("button", { click: interrupt }, "Interrupt"),
    (run.status === "paused" || run.status === "failed") && drawResume(run, story, controls),
    !["done", "failed", "cancelled"].includes(run.status) &&
      el("button", { class: "danger", click: cancel }, "Cancel"),
  );
  return controls;
}

/** The box in which a conversation's next prompt is written. @param {string} run */
export function drawComposer(run) {
  const controls = el("fieldset", "stack tight");
  const box = el("textarea", {
    rows: "2",
    required: true,
    placeholder: "Write the next prompt",
    "aria-label": "Prompt",
  });
  const files = el("input", { type: "file", multiple: true, class: "grow", "aria-label": "Files" });
  async function submit() {
    await attempt(controls, async () => {
      await send("POST", `runs/${run}/prompts`, { text: box.value, attach: await pickedFiles(files) });
      composer.reset();
    });
    box.focus();
  }
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    composer.requestSubmit();
  });
  fill(controls, box, el("div", "row unbroken", files, el("button", "primary", "Send")));
  const composer = form({}, submit, controls);
  return composer;
}
