# Mends the code until a failing test passes, and commits the fix. Its commands run in the sandbox,
# with no network, and the one new commit is all that it can do to your repository.
#
#   troupe run examples/fix-test.yaml "pytest tests/test_dates.py"
name: fix-test
model: anthropic/claude-sonnet-5-5
agents:
  fixer:
    preset: coder
    instructions: |
      The task is a test command that fails. Find the cause and fix it. Once the command passes,
      commit the files that you changed. If you cannot fix it, commit nothing and say why.
    tools: [git_commit]
    allow: [edit_file, write_file, shell, git_commit]
