// Drives Sandmesh with an official TypeScript client, and prints what it saw as JSON.
// Usage: node client.mjs 2025|2026 URL CALLS [REPLIES]
// With REPLIES the client can ask its user, who gives those in turn.
const [generation, url, calls, replies] = process.argv.slice(2);
const capabilities = replies ? { elicitation: { form: {} } } : {};
const questions = [];
const reply = (request) => JSON.parse(replies)[questions.push(request.params.message) - 1];
const identity = { name: "test", version: "1" };

async function connect() {
  if (generation === "2025") {
    const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
    const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
    const { ElicitRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");
    const client = new Client(identity, { capabilities });
    if (replies) client.setRequestHandler(ElicitRequestSchema, reply);
    return [client, new StreamableHTTPClientTransport(new URL(url))];
  }
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const client = new Client(identity, { capabilities, versionNegotiation: { mode: "auto" } });
  if (replies) client.setRequestHandler("elicitation/create", reply);
  return [client, new StreamableHTTPClientTransport(new URL(url))];
}

const [client, transport] = await connect();
await client.connect(transport);
const { tools } = await client.listTools();
const texts = [];
for (const call of JSON.parse(calls)) texts.push((await client.callTool(call)).content[0].text);
console.log(JSON.stringify({ revision: transport.protocolVersion, tools: tools.map((tool) => tool.name), texts, questions }));
await client.close();
