// What a person at the dashboard can do about an error, by its typed cause.

/** @type {Record<string, (cause: Cause) => string>} */
const REMEDIES = {
  run_budget: () => "Give the run a higher ceiling, and resume it.",
  shared_budget: ({ name, periodic }) =>
    `Raise the ceiling of ${name}${periodic ? ", or wait for its next period" : ""}, and resume the run.`,
  unknown_budget: ({ name }) => `Create the budget ${name} on the Budgets page.`,
  unknown_key: () => "`troupe keys list` shows the keys.",
  no_case: () => "Edit the pipeline's file, and then reload it and resume.",
  invalid_reply: () => "Correct the program that serves this participant, and resume the run.",
  invalid_arguments: () => "The request is still open, so correct the arguments and send them again.",
  missing_variable: ({ name }) =>
    `Start \`troupe web\` with ${name} set, or resume the run from a terminal that has it.`,
  no_workers: () => "Start one with `troupe worker`.",
  missing_tags: ({ tags = [] }) =>
    `Start one with \`troupe worker ${tags.map((tag) => `--tag ${tag}`).join(" ")}\`.`,
  no_fit_worker: ({ name }) => `Start a worker that has ${name}.`,
  private_run: () => "Use the command line on the broker's host.",
  running: () => "Interrupt the run first.",
  ended: () => "Start a new run instead.",
  turn_in_flight: ({ status }) => {
    const finish = { paused: "Resume that turn", waiting: "Answer its request" }[status ?? ""];
    return `${finish ?? "Wait for that turn"}, or interrupt it.`;
  },
  not_conversation: () => "Cancel the run to end it.",
  disk_full: () => "`troupe prune` deletes finished runs to make room.",
  key_refused: () => "Put the key right where the run's worker starts, and resume the run.",
  no_credit: () => "Add credit at the provider, and resume the run.",
  no_model: () => "Name another model in the pipeline's file, and then reload it and resume.",
  unreachable: () => "Check the provider's address and the network, and resume the run.",
  bad_request: () => "Correct the agent's settings in the file, and then reload it and resume.",
  call_failed: () => "Resume the run to try the call again.",
  provider: ({ name }) =>
    name ? `Resume the run once ${name} works again.` : "The run keeps trying by itself.",
};

/** "" if there is none. @param {Cause | undefined} cause */
export function remedyFor(cause) {
  return (cause && REMEDIES[cause.kind]?.(cause)) || "";
}
