# A front desk transfers each customer to a specialist, who stays with them until the subject
# changes. A refund waits for your approval, and is then added to refunds.jsonl.
#
#   troupe chat examples/support-desk.yaml
name: support-desk
model: anthropic/claude-haiku-4-5
budget: 1.00
tools:
  refund:
    description: Refunds one order in full
    parameters:
      type: object
      additionalProperties: false
      required: [order, reason]
      properties:
        order: {type: string}
        reason: {type: string}
    command: [tee, -a, refunds.jsonl]
agents:
  desk:
    description: The front desk, for anything that is not your own subject
    instructions: |
      You are a shop's front desk. Find out what the customer needs, and transfer them to the right
      specialist. Answer only greetings and general questions yourself.
    handoffs: [billing, technical]
  billing:
    description: Handles invoices, charges and refunds
    instructions: Help with billing. Ask for the order number before you refund anything.
    tools: [refund]
    handoffs: [desk]
  technical:
    description: Helps when the product does not work
    instructions: Help with the fault, one step at a time. Look in the manuals in this folder.
    tools: [search_files, read_file]
    handoffs: [desk]
