# A lead decides what to look into, sends cheaper researchers to do it at the same time, and follows
# up on what they find. The budget covers them all.
#
#   troupe run examples/research-lead.yaml "How does this service handle a database outage?"
name: research-lead
model: anthropic/claude-sonnet-5-5
budget: 5.00
agents:
  lead:
    instructions: |
      Answer the task about the files in this folder. You cannot read them yourself, so give each
      separate question to a researcher, several at once. Follow up on gaps and contradictions.
      Then answer in one page, and keep the researchers' sources.
    delegates: [researcher]
    max_delegations: 12
  researcher:
    description: Answers one self-contained question from the files, and names its sources
    model: anthropic/claude-haiku-4-5
    instructions: |
      Answer the question from the files here, in at most 200 words. Name the files and lines that
      you relied on. Say so if they do not answer it.
    tools: [list_files, search_files, read_file]
