// The published pipelines, and a form that starts one.
import { get, may, poll, send } from "./api.js";
import { attempt, el, empty, fill, form, show } from "./dom.js";
import { pickedFiles } from "./files.js";
import { isJson } from "./json.js";
import { drawSchedules } from "./schedules.js";

/** The control for an input, and its value as JSON, which is "" if none is given.
 * @param {string} name @param {InputSchema} schema @param {boolean} required
 * @returns {[HTMLElement, () => string]} */
function controlFor(name, schema, required) {
  const choices = schema.type === "boolean" ? [true, false] : schema.enum;
  const usual = schema.default === undefined ? "" : JSON.stringify(schema.default);
  if (choices) {
    const options = choices.map((choice) => new Option(String(choice), JSON.stringify(choice)));
    const select = el("select", { required }, !usual && new Option("", ""), ...options);
    select.value = usual;
    return [select, () => select.value];
  }
  if (schema.type === "string") {
    const box = el("textarea", { required, rows: "1", placeholder: usual && String(schema.default) });
    return [box, () => box.value && JSON.stringify(box.value)];
  }
  // What is typed is sent as it is, so that no number is rounded.
  const isNumber = schema.type === "integer" || schema.type === "number";
  const box = isNumber
    ? el("input", { required, inputmode: "decimal", placeholder: usual })
    : el("textarea", { required, rows: "3", class: "code", placeholder: usual || "JSON" });
  function read() {
    const text = box.value.trim();
    if (text && !isJson(text)) throw new Error(`${name} must be ${isNumber ? "a number" : "JSON"}.`);
    return text;
  }
  return [box, read];
}

/** @param {Publication} pipeline @param {Visit} visit */
function drawForm(pipeline, visit) {
  const { properties, required } = pipeline.input_schema;
  const fields = Object.entries(properties).map(([name, schema]) => {
    const [control, read] = controlFor(name, schema, required.includes(name));
    const hint = schema.description && el("span", "dim hint", schema.description);
    const title = required.includes(name) ? name : `${name} (optional)`;
    return { name, read, label: el("label", {}, title, hint, control) };
  });
  const task = el("textarea", { rows: "3", required: pipeline.needs_task });
  const files = el("input", { type: "file", multiple: true });
  const controls = el("fieldset", "stack");
  /** @param {"runs" | "conversations"} what */
  const start = (what) =>
    attempt(controls, async () => {
      const given = fields.filter((field) => field.read());
      const inputs = given.map((field) => `${JSON.stringify(field.name)}: ${field.read()}`);
      const attach = await pickedFiles(files);
      if (what === "conversations" && attach && !task.value)
        throw new Error("Write a task to go with the files, or attach them in the chat.");
      const rest = what === "runs" ? { task: task.value || undefined, attach } : {};
      const members = [`"inputs": {${inputs.join()}}`, JSON.stringify(rest).slice(1, -1)];
      const path = `pipelines/${encodeURIComponent(pipeline.name)}/${what}`;
      const { id } = await send("POST", path, `{${members.filter(Boolean).join()}}`);
      if (what === "conversations" && task.value)
        await send("POST", `runs/${id}/prompts`, { text: task.value, attach });
      visit.open(`/runs/${id}`);
    });
  const chat = el("button", { type: "button", click: () => start("conversations") }, "Chat");
  fill(
    controls,
    ...fields.map((field) => field.label),
    el("label", {}, pipeline.needs_task ? "Task" : "Task (optional)", task),
    el("label", {}, "Files (optional)", files),
    el("div", "row", el("button", "primary", "Start"), pipeline.conversations && chat),
  );
  return form({ class: "card" }, () => start("runs"), controls);
}

/** @param {Publication} pipeline */
function drawTile({ name, description }) {
  const link = el("a", { href: `/pipelines/${encodeURIComponent(name)}` }, name);
  return el("section", "card stack tight", el("h2", {}, link), el("p", "dim", description));
}

/** @param {Publication[]} pipelines @param {Visit} visit */
function draw(pipelines, visit) {
  const chosen = pipelines.find((pipeline) => pipeline.name === visit.id);
  if (chosen)
    return el(
      "div",
      "stack",
      chosen.description && el("p", "dim", chosen.description),
      may(visit.me, "operator")
        ? drawForm(chosen, visit)
        : el("p", "notice", "Starting a run takes an operator's token."),
    );
  if (pipelines.length && !visit.id) return el("div", "tiles", ...pipelines.map(drawTile));
  const title = visit.id ? "No such pipeline is published" : "No pipeline is published";
  const advice = ["Start the gateway with ", el("code", {}, "troupe serve FILE..."), "."];
  return el("div", "card", empty(title, ...advice));
}

/** @param {Visit} visit */
export function pipelinesPage(visit) {
  const [place, timetable] = [el("div"), el("div")];
  if (visit.id) visit.setTitle(visit.id);
  poll(visit.signal, 2000, async () => {
    const { pipelines } = await get("pipelines", visit.signal);
    show(place, pipelines, () => draw(pipelines, visit));
    const { schedules } = visit.id ? { schedules: [] } : await get("schedules", visit.signal);
    show(timetable, schedules.length > 0 && schedules, () => drawSchedules(schedules));
  });
  return el("div", visit.id ? "stack narrow" : "stack", el("h1", {}, visit.id || "Pipelines"), place, timetable);
}
