/** The route at which a chat platform, or a bridge to one, reaches its plugin. The plugin checks the credential. */

import type { FastifyInstance } from "fastify";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Channels } from "../../channels/channels.ts";

export async function channelRoutes(app: FastifyInstance, { channels }: { channels: Channels }): Promise<void> {
  // A signature is over the very bytes.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser(
    "*",
    { parseAs: "buffer", bodyLimit: LIMITS.frameBytes },
    async (_: unknown, body: Buffer) => body,
  );
  app.post<{ Params: { plugin: string }; Body: Buffer | undefined }>("/channels/:plugin", ({ params, headers, body }) =>
    channels.receive(params.plugin, { headers, body: body ?? new Uint8Array(0) }),
  );
}
