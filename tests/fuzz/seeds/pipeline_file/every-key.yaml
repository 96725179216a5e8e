name: all
model: "${MODEL}"
x-base: &base {max_tokens: 50, temperature: 0.5, timeout_s: 1.5}
providers:
  lab: {api: anthropic, base_url: "${URL:-http://127.0.0.1:1}", api_key_env: K, headers_env: {X-A: A}, retries: 1, idle_timeout_s: 2}
prices:
  lab/m: {input: 3, output: 1.5e1, cached_input: 0.1, cache_write: 4}
tools:
  t: {description: d, parameters: {type: object, properties: {a: {enum: [1, no, null]}}}, command: [python3, ./t.py], env: [E], idempotent: true}
  s: {mcp: {command: [sh, -c, "cd x; ./s.sh <in | y $(z.sh)"]}, sandbox: off}
  h: {mcp: {url: "http://127.0.0.1:1/mcp?q", headers_env: {Authorization: B}}}
agents:
  a: {<<: *base, model: lab/m, tools: [shell, t, s, h], allow: ["s__*"], deny: [h], reasoning: schema, max_steps: 3}
  b: {context_tokens: 9000, output_schema: {type: [string, null], pattern: "^a"}}
  c: {command: [cat], input: json, sandbox: {workspace: read, read: [~/r], write: [w], network: true}}
steps: [a, b, c, a]
output_from: [a]
intermediate_output_from: [b]
