# Splits a question about the files in this folder, looks into each part, and writes a report.
#
#   troupe run examples/research.yaml "How does this service handle a database outage?"
name: research
model: anthropic/claude-sonnet-5-5
budget: 5.00
agents:
  planner:
    instructions: Split the task into at most eight questions that can each be answered alone.
    output_schema:
      type: object
      additionalProperties: false
      required: [questions]
      properties:
        questions: {type: array, items: {type: string}, maxItems: 8}
  researcher:
    instructions: |
      Answer the one question that you are given from the files here, and name the files that you
      relied on. Say so if they do not answer it.
    tools: [list_files, search_files, read_file]
  editor:
    instructions: Answer the task in one page from the researchers' findings. Keep their sources.
steps:
  - planner
  - for_each: {agent: planner, field: questions, steps: [researcher], jobs: 4}
  - editor
