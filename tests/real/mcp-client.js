// The protocol's own client against `crab mcp`. Usage: node mcp-client.js CRAB HOME CALLS, with CALLS as JSON.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, home, calls] = process.argv.slice(2);
const client = new Client({ name: "crab-test", version: "1" });
await client.connect(new StdioClientTransport({ command, args: ["mcp"], env: { CRAB_HOME: home } }));
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const call of JSON.parse(calls)) {
  results.push((await client.callTool(call)).content);
}
await client.close();
console.log(JSON.stringify({ tools, results }));
