/** The route at which a chat platform, or a bridge to one, reaches its plugin. The plugin checks the credential. */

import type { FastifyInstance } from "fastify";
import { LIMITS } from "../../../protocol/limits.ts";
import type { ChatService } from "../../commands/caller.ts";

export async function channelRoutes(app: FastifyInstance, { chat }: { chat: ChatService }): Promise<void> {
  // The body is left unparsed, since a signature covers its exact bytes.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser(
    "*",
    { parseAs: "buffer", bodyLimit: LIMITS.frameBytes },
    async (_: unknown, body: Buffer) => body,
  );
  app.post<{ Params: { plugin: string }; Body: Buffer | undefined }>("/channels/:plugin", ({ params, headers, body }) =>
    chat.receive(params.plugin, { headers, body: body ?? new Uint8Array(0) }),
  );
}
