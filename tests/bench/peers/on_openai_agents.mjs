// Three agents of OpenAI's Agents SDK, chained in code. workload.py has the usage.
import { Agent, OpenAIProvider, Runner, user } from "@openai/agents";

const [url, ...numbers] = process.argv.slice(2);
const [runCount, jobs, warmUpRuns] = numbers.map(Number);
const runner = new Runner({
  modelProvider: new OpenAIProvider({ baseURL: url, apiKey: "made-up", useResponses: false }),
  tracingDisabled: true,
});
const agents = ["writer", "reviewer", "editor"].map(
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

async function runAll(count) {
  const runs = [];
  let next = 0;
  async function slot() {
    while (next < count) {
      const number = next++;
      runs[number] = await run(`Write about topic ${number}.`);
    }
  }
  await Promise.all(Array.from({ length: jobs }, slot));
  return runs;
}

await runAll(warmUpRuns);
const [start, startCpu] = [performance.now(), process.cpuUsage()];
const runs = await runAll(runCount);
const cpu = process.cpuUsage(startCpu);
const seconds = (performance.now() - start) / 1e3;
console.log(JSON.stringify({ seconds, cpu_seconds: (cpu.user + cpu.system) / 1e6, runs }));
