# Mends the code until a failing test passes. Its commands run in the sandbox, with no network,
# and it cannot touch .git, so `git diff` shows all that it did to tracked files.
#
#   troupe run examples/fix-test.yaml "pytest tests/test_dates.py"
name: fix-test
model: anthropic/claude-sonnet-5-5
agents:
  fixer:
    instructions: |
      The task is a test command that fails. Run it, find the cause, and make the smallest change
      to the code that puts it right. Do not weaken or skip a test. Run the command again to be
      sure, then say what was wrong and what you changed. If you cannot fix it, say so.
    tools: [list_files, search_files, read_file, edit_file, write_file, shell]
    allow: [edit_file, write_file, shell]
    max_steps: 40
    context_tokens: 120000
