// A Restate service that journals each model call, and its client, in one process.
// The further arguments are the server's ingress and admin addresses.
import { once } from "node:events";
import { createServer } from "node:http2";
import { createEndpointHandler, service } from "@restatedev/restate-sdk";
import { connect } from "@restatedev/restate-sdk-clients";
import OpenAI from "openai";
import { furtherArguments, measure, roles, url } from "./workload.mjs";

const [ingressAddress, adminAddress] = furtherArguments;
const openai = new OpenAI({ baseURL: url, apiKey: "made-up" });

async function reply(role, task, earlier) {
  const stream = await openai.chat.completions.create({
    model: "bench",
    stream: true,
    messages: [
      { role: "system", content: `You are the ${role}.` },
      { role: "user", content: task },
      ...earlier.map((content) => ({ role: "assistant", content })),
    ],
  });
  const pieces = [];
  for await (const { choices } of stream) pieces.push(choices[0]?.delta.content);
  return pieces.join("");
}

const team = service({
  name: "team",
  handlers: {
    async write(context, task) {
      const replies = [];
      for (const role of roles) replies.push(await context.run(role, () => reply(role, task, replies)));
      return replies;
    },
  },
});

// The SDK's own serve() listens on every interface.
const endpoint = createServer(createEndpointHandler({ services: [team] })).listen(0, "127.0.0.1");
await once(endpoint, "listening");
const registration = await fetch(`http://${adminAddress}/deployments`, {
  method: "POST",
  headers: { "Content-Type": "application/json" },
  body: JSON.stringify({ uri: `http://127.0.0.1:${endpoint.address().port}` }),
});
if (!registration.ok) throw new Error(await registration.text());

const client = connect({ url: `http://${ingressAddress}` }).serviceClient(team);
await measure((task) => client.write(task));
// The server keeps its connections to the endpoint open.
process.exit();
