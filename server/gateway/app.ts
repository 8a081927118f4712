/** The Fastify instance of a server that stands alone. */

import type { IncomingMessage } from "node:http";
import Fastify, { type FastifyInstance, type FastifyRequest, type HTTPMethods } from "fastify";
import type { Tls } from "../access/tls.ts";
import { logStream } from "../log-stream.ts";
import type { Settings } from "../options.ts";
import { answerError } from "./http/errors.ts";
import { notFound } from "./routes.ts";

export function createApp({ logLevel: level, publicUrl }: Settings, tls: Tls | undefined): FastifyInstance {
  const prefix = publicUrl?.pathname.slice(0, -1) ?? "";

  /**
   * A proxy may keep the prefix or strip it. If a URL could be either, as with the prefix /api, it counts as stripped.
   */
  function rewriteUrl(this: FastifyInstance, { method, url = "/" }: IncomingMessage): string {
    if (!url.startsWith(`${prefix}/`)) return url;
    return this.findRoute({ method: method as HTTPMethods, url }) ? url : url.slice(prefix.length);
  }

  // The query is not logged, in case somebody puts a token there.
  const req = ({ method, url }: FastifyRequest): Record<string, unknown> => ({ method, path: url.split("?")[0] });
  const app: FastifyInstance = Fastify({
    logger: { level, stream: logStream(), serializers: { req } },
    forceCloseConnections: true,
    frameworkErrors: answerError,
    // As long as the longest id.
    routerOptions: { maxParamLength: 200 },
    ...(prefix && { rewriteUrl }),
    ...(tls && { https: { cert: tls.cert, key: tls.key } }),
  });

  app.setNotFoundHandler(notFound);
  // The web app uses relative URLs, which need the trailing slash.
  app.addHook("onRequest", async (request, reply) => {
    if (prefix && request.is404 && request.url === prefix) return reply.redirect(`${prefix}/`, 308);
  });
  return app;
}
