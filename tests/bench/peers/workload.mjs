// What the JavaScript peers share. workload.py has their usage.
const [runCount, jobs, warmUpRuns] = process.argv.slice(3, 6).map(Number);

export const url = process.argv[2];
export const furtherArguments = process.argv.slice(6);
export const roles = ["writer", "reviewer", "editor"];

async function runAll(run, count) {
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

export async function measure(run) {
  await runAll(run, warmUpRuns);
  const start = performance.now();
  const runs = await runAll(run, runCount);
  const seconds = (performance.now() - start) / 1e3;
  await new Promise((resolve) => process.stdout.write(JSON.stringify({ seconds, runs }), resolve));
}
