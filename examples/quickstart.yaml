# One agent answers a question, and a second one shortens the answer. It needs no key:
# scripts/quickstart runs it, or leave scripts/local-model running and type
#
#   troupe run examples/quickstart.yaml "Why is the sky blue?"
#
# With no model, add --model script/examples/scripted/replies.yaml.
name: quickstart
model: local/smollm2
providers:
  local: {base_url: "${LLAMA_URL:-http://127.0.0.1:8080/v1}"}
agents:
  teacher:
    instructions: You are a science teacher. Answer the question in three short sentences.
    temperature: 0
    max_tokens: 512
  editor:
    instructions: You are an editor. Summarize the teacher's answer in one short sentence.
    temperature: 0
    max_tokens: 512
