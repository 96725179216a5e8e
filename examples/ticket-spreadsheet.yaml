# Classifies a spreadsheet of tickets, and writes it out again with three more columns. If it is
# stopped, the same command finishes the file and pays only for the rows that are not done.
#
#   troupe batch examples/ticket-spreadsheet.yaml examples/tickets.csv --id ticket --out triaged.csv --budget 0.50
#
# After a change to the instructions, score them on tickets whose right answers are known:
#
#   troupe eval examples/ticket-spreadsheet.yaml examples/ticket-cases.csv
name: ticket-spreadsheet
model: anthropic/claude-haiku-4-5
inputs:
  subject: {type: string}
  body: {type: string}
  plan: {type: string, enum: [free, team, enterprise], default: free}
  screenshot: {type: file, default: ""}
task: |
  Plan: ${{ inputs.plan }}
  Subject: ${{ inputs.subject }}

  ${{ inputs.body }}
agents:
  triage:
    instructions: |
      Choose the team that should answer this support ticket, and summarise it in one English
      sentence. It is urgent if a paying customer cannot do their work.
    max_tokens: 300
    output_schema:
      type: object
      additionalProperties: false
      required: [team, urgent, summary]
      properties:
        team: {type: string, enum: [billing, shipping, technical]}
        urgent: {type: boolean}
        summary: {type: string}
