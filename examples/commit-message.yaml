# A commit message for what is staged:
#
#   git diff --staged | troupe run examples/commit-message.yaml | git commit --edit --file=-
name: commit-message
model: openai/gpt-6-luna
agents:
  writer:
    instructions: |
      Write a commit message for this diff: an imperative subject of at most 60 characters, a blank
      line, then a short paragraph on why the change was needed. Reply with the message only.
  wrap:
    command: [fold, -s, -w, 72]
    idempotent: true
