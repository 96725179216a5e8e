# Sorts a support ticket, and answers it only if it reports a bug. test_triage.py tests it with no key.
model: anthropic/claude-sonnet-5-5
agents:
  sorter:
    instructions: Say whether this support ticket reports a bug.
    output_schema:
      type: object
      required: [kind]
      properties: {kind: {enum: [bug, other]}}
  writer:
    instructions: Answer the customer in two sentences.
  filer:
    command: [echo, Left for a person.]
steps:
  - sorter
  - route: {agent: sorter, field: kind, cases: {bug: [writer], other: [filer]}}
