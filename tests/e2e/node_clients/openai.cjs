// Usage: openai.cjs BASE_URL TOKEN MODEL whole|stream [TIMEOUT_MS]. Prints the reply and its usage.
const { OpenAI } = require("openai");

async function main(baseURL, apiKey, model, mode, timeout = 60000) {
  const client = new OpenAI({ baseURL, apiKey, timeout: Number(timeout), maxRetries: 8 });
  const request = { model, messages: [{ role: "user", content: "Hello" }] };
  const completion = await (mode === "whole"
    ? client.chat.completions.create(request)
    : client.chat.completions
        .stream({ ...request, stream_options: { include_usage: true } })
        .finalChatCompletion());
  const models = (await client.models.list()).data.map((each) => each.id);
  const { content } = completion.choices[0].message;
  console.log(JSON.stringify({ models, content, usage: completion.usage }));
}

main(...process.argv.slice(2));
