# Each night at two, appends a report on the last day's commits to reports.md. Start it in a git
# repository. `troupe run` on the same file tries it at once.
#
#   troupe serve examples/nightly-report.yaml
#   troupe schedules
name: nightly-report
description: Reports on the last day's commits
model: anthropic/claude-haiku-4-5
budget: {max_usd: 0.10}
task: Report on the last day's commits.
triggers:
  schedule: {cron: "0 2 * * *", tz: Europe/London}
agents:
  commits:
    command: [git, log, --since=24.hours, --no-merges, --max-count=200, "--format=%h %an: %s"]
    idempotent: true
  reporter:
    instructions: |
      Write the team's morning report from these commits, in at most ten lines. Group related work,
      and put anything risky first. If there are no commits, say only that.
    max_tokens: 600
  save:
    command: [sh, -c, '{ date "+## %F"; cat; echo; } | tee -a reports.md']
