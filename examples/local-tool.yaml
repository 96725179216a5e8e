# A small local model calls a tool by schema-guided reasoning. Leave scripts/local-model running:
#
#   troupe run examples/local-tool.yaml "Which day of the week is 2027-03-14?"
name: local-tool
model: local/smollm2
providers:
  local: {base_url: "${LLAMA_URL:-http://127.0.0.1:8080/v1}"}
tools:
  weekday:
    description: Gives the day of the week of a date
    parameters:
      type: object
      properties:
        date: {type: string, pattern: "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"}
      required: [date]
      additionalProperties: false
    command: [sh, -c, "date -d $(grep -oE '[0-9-]{10}') '+%F is a %A.'"]
    idempotent: true
agents:
  assistant:
    # A model this small follows an example far better than a rule.
    instructions: |
      You cannot work out days of the week yourself. Call the weekday tool, then wait for its result.

      User: Which day of the week is 1999-12-31?
      You: {"situation": "I have no result yet", "task": ["call weekday"], "actions": [{"tool": "weekday", "arguments": {"date": "1999-12-31"}}], "completed": false, "answer": ""}
      User: Result of weekday:
      1999-12-31 is a Friday.
      You: {"situation": "The result says Friday", "task": [], "actions": [], "completed": true, "answer": "1999-12-31 is a Friday."}
    reasoning: schema
    tools: [weekday]
    allow: [weekday]
    temperature: 0
    max_tokens: 400
    max_steps: 5
