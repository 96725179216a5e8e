# Drafts a reply to each customer message of a file, and keeps the triage beside it. If it is
# stopped, the same command again pays only for the rows that are not done.
#
#   troupe batch examples/support-replies.yaml examples/tickets.jsonl --name monday > replies.jsonl
name: support-replies
model: anthropic/claude-haiku-4-5
agents:
  triage:
    instructions: |
      Say in one line what the customer needs, which team should have it (billing, shipping or
      technical), and whether it is urgent.
    max_tokens: 300
  reply:
    instructions: |
      Draft a short, kind reply to the customer, in their own language. Promise nothing that you
      cannot know, and ask for what is missing. Reply with the draft only.
    max_tokens: 1000
intermediate_output_from: [triage]
output_from: [reply]
