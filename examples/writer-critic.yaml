# A writer revises until a critic approves, for at most four rounds.
#
#   troupe run examples/writer-critic.yaml "Announce that invoices can now be paid in euros"
name: writer-critic
model: anthropic/claude-sonnet-5-5
budget: 1.00
agents:
  writer:
    instructions: |
      Write the text that the task asks for. If the critic has spoken, revise your last draft by
      those notes. Reply with the text only.
  critic:
    instructions: |
      Approve the latest draft if it is accurate, plain and no longer than it needs to be.
      Otherwise say in the notes exactly what must change.
    output_schema:
      type: object
      additionalProperties: false
      required: [notes, approved]
      properties:
        notes: {type: string}
        approved: {type: boolean}
steps:
  - repeat:
      steps: [writer, critic]
      until: {agent: critic, field: approved, equals: true}
      max: 4
output_from: [writer]
intermediate_output_from: [critic]
