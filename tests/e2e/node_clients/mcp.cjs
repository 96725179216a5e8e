// Usage: mcp.cjs http URL TOKEN, or mcp.cjs stdio PROGRAM ARGUMENT... It calls the tool "post", whole
// and with progress. Then it calls "gated", and cancels that once it waits for approval.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const http = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { execFileSync } = require("node:child_process");

function transportFor(kind, target, ...args) {
  if (kind === "stdio") return new StdioClientTransport({ command: target, args, env: process.env });
  const headers = { Authorization: `Bearer ${args[0]}` };
  return new http.StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } });
}

async function main(...args) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transportFor(...args));
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  const call = { name: "post", arguments: { topic: "tides" } };
  const whole = await client.callTool(call);
  // The SDK drops progress that it reads together with the result, so only that of "gated" is kept.
  const streamed = await client.callTool(call, undefined, { onprogress: () => {} });
  const progress = [];

  const stop = new AbortController();
  await client
    .callTool({ name: "gated", arguments: { task: "t" } }, undefined, {
      signal: stop.signal,
      onprogress: (note) => {
        progress.push(note.message);
        if (note.message.includes("approval")) stop.abort();
      },
    })
    .catch(() => {});
  // The client stays until the run has ended, so that it is the cancellation which ends it.
  while (JSON.parse(execFileSync("troupe", ["ps", "--json"])).length) {
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  await client.close();
  console.log(JSON.stringify({ tools, whole, streamed, progress }));
}

main(...process.argv.slice(2));
