# Reviews the repository that it is run in. It can only read, so it needs no approvals.
#
#   troupe run examples/code-review.yaml "The error handling in src/net" | jq .findings
name: code-review
model: anthropic/claude-sonnet-5-5
agents:
  reviewer:
    instructions: |
      Review the code that the task names. Find it with list_files and search_files, and read it
      with its callers before you judge. Report only faults that you can point to: wrong results,
      lost data, security holes, leaks and races. Leave style alone. No findings is a fine answer.
    tools: [list_files, search_files, read_file]
    context_tokens: 120000
    output_schema:
      type: object
      additionalProperties: false
      required: [summary, findings]
      properties:
        summary: {type: string}
        findings:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [file, line, severity, problem, fix]
            properties:
              file: {type: string}
              line: {type: integer}
              severity: {type: string, enum: [high, medium, low]}
              problem: {type: string}
              fix: {type: string}
