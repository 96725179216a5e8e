# The ten commonest words of a text. It needs no model: each participant is a command that reads
# the last message and prints the next.
#
#   troupe run examples/word-count.yaml < README.md
name: word-count
agents:
  words:
    command: [grep, -oE, "[[:alpha:]]{4,}"]
    idempotent: true
  rank:
    command: [sh, -c, "sort -f | uniq -ci | sort -k1,1nr -k2 | head"]
    idempotent: true
