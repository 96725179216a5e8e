# Sends a ticket to the agent for its subject. A reply about money waits for your approval.
#
#   troupe run examples/ticket-triage.yaml "I was charged twice in March"
name: ticket-triage
model: anthropic/claude-sonnet-5-5
agents:
  triage:
    model: anthropic/claude-haiku-4-5
    instructions: Choose the team that should answer this ticket.
    output_schema:
      type: object
      additionalProperties: false
      required: [team]
      properties:
        team: {type: string, enum: [billing, tech, other]}
  billing:
    instructions: Answer the customer's question about a bill. Promise no refund.
  tech:
    instructions: Give the customer the likeliest fix, and ask for what you would need to go further.
  general:
    instructions: Answer the customer briefly.
steps:
  - triage
  - route:
      agent: triage
      field: team
      cases: {billing: [billing], tech: [tech]}
      default: [general]
approve: [billing]
