# Drafts an announcement, and appends it to a file only once you have approved it.
#
#   troupe run examples/reviewed-post.yaml "We moved the weekly release to Tuesdays"
model: anthropic/claude-sonnet-5-5
budget: 0.25
agents:
  writer:
    instructions: Write a short announcement for the team's channel. Reply with its text only.
    max_tokens: 8000
  publish: {command: [tee, -a, announcements.txt]}
approve: [writer]
