/** The commands of chat conversations. A server with no channels refuses them. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import type { Arrival, ChatService } from "../caller.ts";
import { type Context, command, internal } from "../define.ts";

export const CHAT = {
  readChat: command(COMMANDS.readChat, {
    role: "admin",
    routing: "direct",
    bulky: true,
    run: (params, context) => chatOf(context).read(params),
  }),
  redeliver: command(COMMANDS.redeliver, {
    role: "admin",
    routing: "ordered",
    async run({ session }, context) {
      return { revision: await chatOf(context).redeliver(session, context.command) };
    },
  }),
  /** Stores a message from a chat platform. */
  ingest: internal({
    role: "admin",
    routing: "direct",
    run: (arrival: Arrival, context) => chatOf(context).ingest(arrival),
  }),
};

function chatOf({ chat }: Context): ChatService {
  if (!chat) throw new PierError("invalid_request", "This server has no chat channels. Start it with --channels.");
  return chat;
}
