# Makes three attempts at a fix at once. Each works in its own copy of the project and is tested
# there. A judge reads the diffs and the tests' output, and only the best change is applied.
#
#   troupe run examples/best-of-three.yaml "parse_date rejects February 29"
name: best-of-three
model: anthropic/claude-sonnet-5-5
budget: {max_usd: 10}
agents:
  fixer:
    preset: coder
    instructions: Fix the problem in the task, and add a test for it. Do not commit.
    allow: [edit_file, write_file, shell]
  tests:
    command: [python3, -m, unittest]
    may_fail: true
  judge:
    instructions: |
      Three attempts at the task follow. Each has its author's report, the output of the tests, and
      its diff. Trust the diff and the tests over the report. Choose the one that fixes the cause,
      passes, and weakens no test; of several, the simplest. Choose none if none does.
    output_schema:
      type: object
      required: [reason, winner]
      properties:
        reason: {type: string}
        winner: {enum: [one, two, three, none]}
steps:
  - parallel:
      - isolated: {name: one, steps: [fixer, tests]}
      - isolated: {name: two, steps: [fixer, tests]}
      - isolated: {name: three, steps: [fixer, tests]}
  - judge
  - route:
      agent: judge
      field: winner
      cases:
        one: {apply: one}
        two: {apply: two}
        three: {apply: three}
        none: []
output_from: [judge]
