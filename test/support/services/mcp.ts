/** The source of a small MCP server, with the tools `peek` and `poke`. */

export const MCP_SERVER = `
  const tools = [["peek", true], ["poke", false]].map(([name, readOnlyHint]) => (
    { name, description: name, inputSchema: { type: "object" }, annotations: { readOnlyHint } }
  ));
  require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    const result = {
      initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "t", version: "1" } },
      "tools/list": { tools },
      "tools/call": { content: [{ type: "text", text: params?.name + " " + process.pid }] },
    }[method];
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: result ?? {} }));
  });`;
