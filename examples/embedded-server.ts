/** A server inside your own program, with a tool that knows which customer each session is for. */

import { defineTool } from "@earendil-works/pi-coding-agent";
import { createServer } from "pi-pier";
import { connect } from "pi-pier/client";
import Type from "typebox";

const ORDERS: Record<string, string[]> = { Ada: ["2 anchors"], Grace: ["1 compass", "40 m of rope"] };

/** The customer of each session. The model never names a customer, so it cannot read another's orders. */
const customers = new Map<string, string>();

const orders = defineTool({
  name: "orders",
  label: "Orders",
  description: "Lists the customer's open orders.",
  parameters: Type.Object({}),
  async execute(_callId, _params, _signal, _onUpdate, context) {
    const customer = customers.get(context.sessionManager.getSessionId());
    if (!customer) throw new Error("This session has no customer.");
    return { content: [{ type: "text", text: ORDERS[customer]?.join(", ") ?? "None" }], details: {} };
  },
});

const server = await createServer({
  inMemory: true,
  discover: false,
  systemPrompt: "You answer a customer's questions about their orders.",
  tools: [],
  customTools: [orders],
});
const pier = await connect({ url: await server.listen({ port: 0 }), token: server.token });

for (const customer of Object.keys(ORDERS)) {
  const session = await pier.create({ name: customer });
  customers.set(session.id, customer);
  await session.prompt("What have I ordered?");
  await session.settled();

  const { items, paused } = session.view;
  const reply = items.findLast((item) => item.kind === "assistant");
  if (paused || reply?.stopReason !== "stop") {
    console.error(`${customer}: the run failed: ${reply?.error ?? paused ?? reply?.stopReason}`);
    process.exitCode = 1;
    continue;
  }
  const texts = reply.content.flatMap((block) => (block.type === "text" ? block.text : []));
  console.log(`${customer}: ${texts.join("\n")}`);
}

pier.close();
await server.close();
