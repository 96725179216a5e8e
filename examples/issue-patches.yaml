# Works on many issues at once, each in its own copy of the project, and changes none of your files.
# Each result has the id of its run, whose patch you can read and then apply.
#
#   troupe batch examples/issue-patches.yaml examples/issues.jsonl --budget 10
#   troupe diff ID
#   troupe apply ID
name: issue-patches
model: anthropic/claude-sonnet-5-5
agents:
  fixer:
    preset: coder
    instructions: |
      The task is an issue from the project's tracker. Resolve it, and run the tests that bear on
      it. Do not commit. If it is unclear or already resolved, change nothing and say why.
    allow: [edit_file, write_file, shell]
steps:
  - isolated: {name: fix, steps: [fixer]}
