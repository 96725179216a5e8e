# Three reviewers read a diff at once, and a fourth merges what they found.
#
#   git diff main | troupe run examples/parallel-review.yaml
name: parallel-review
model: anthropic/claude-sonnet-5-5
agents:
  correctness:
    instructions: Review this diff for wrong results, lost data and races. Name each file and line.
  security:
    instructions: Review this diff for injection, leaks and missing checks. Name each file and line.
  tests:
    instructions: List the behaviour that this diff changes and no test in it covers.
  summary:
    instructions: Merge the three reviews into one list, worst first, with nothing said twice.
steps:
  - parallel: [correctness, security, tests]
  - summary
