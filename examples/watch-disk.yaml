# Checks every five minutes until it is cancelled. `troupe show ID` has its reports, and
# `troupe chat ID` lets you ask about them.
#
#   troupe budget set watch 1 --per day
#   troupe send examples/watch-disk.yaml "Tell me if a disk is filling up" --detach
model: anthropic/claude-haiku-4-5
budget: {shared: watch}
tools:
  disks:
    description: Shows how full each disk is
    command: [df, -h]
    idempotent: true
  alert:
    description: Writes a warning to the system log
    parameters: {type: object, properties: {text: {type: string}}, required: [text]}
    command: [logger, -t, troupe, -p, user.warning]
agents:
  watcher:
    instructions: |
      Look at the disks. Raise an alert if one is over 90% full or has grown quickly since your
      last reports, unless you have just done so. Reply with one line of figures.
    tools: [disks, alert]
    allow: [disks, alert]
    every: 5m
    keep_turns: 3
    max_tokens: 300
