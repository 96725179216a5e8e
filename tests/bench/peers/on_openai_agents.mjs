// Three agents of OpenAI's Agents SDK, chained in code.
import { Agent, OpenAIProvider, Runner, user } from "@openai/agents";
import { measure, roles, url } from "./workload.mjs";

const runner = new Runner({
  modelProvider: new OpenAIProvider({ baseURL: url, apiKey: "made-up", useResponses: false }),
  tracingDisabled: true,
});
const agents = roles.map(
  (name) => new Agent({ name, instructions: `You are the ${name}.`, model: "bench" }),
);

async function run(task) {
  let history = [user(task)];
  const replies = [];
  for (const agent of agents) {
    const result = await runner.run(agent, history, { stream: true });
    await result.completed;
    history = result.history;
    replies.push(result.finalOutput);
  }
  return replies;
}

await measure(run);
