/** Everything that is served over HTTP, behind one gate. */

import { join } from "node:path";
import { fileURLToPath } from "node:url";
import cors from "@fastify/cors";
import helmet from "@fastify/helmet";
import staticFiles from "@fastify/static";
import type { FastifyError, FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { type ErrorCode, PierError } from "../../protocol/errors.ts";
import type { Gate } from "../access/gate.ts";
import { shuttingDown } from "../session/runner.ts";
import type { Services } from "./caller.ts";
import { fileRoutes } from "./files.ts";
import { guard } from "./guard.ts";
import { Sockets } from "./sockets.ts";

const WEB_APP = fileURLToPath(new URL("dist/web/", import.meta.resolve("pi-pier/package.json")));

const ASSETS = join(WEB_APP, "assets");

const STATUS: Partial<Record<ErrorCode, number>> = {
  unauthorized: 401,
  forbidden: 403,
  forbidden_host: 403,
  forbidden_origin: 403,
  not_found: 404,
  busy: 409,
  too_large: 413,
  upgrade_required: 426,
  rate_limited: 429,
  internal: 500,
  shutting_down: 503,
  too_many_connections: 503,
  storage_failed: 507,
};

const CONTENT_SECURITY_POLICY = {
  defaultSrc: ["'self'"],
  imgSrc: ["'self'", "blob:", "data:"],
  objectSrc: ["'none'"],
  baseUri: ["'none'"],
  formAction: ["'none'"],
  frameAncestors: ["'none'"],
};

export async function installRoutes(
  app: FastifyInstance,
  services: Services,
  gate: Gate,
  maxConnections: number,
): Promise<void> {
  const { sessions, transfers, keyring } = services;
  // First, because its hook is what closes the socket of an upgrade that is refused.
  const sockets = new Sockets(services, maxConnections);
  await sockets.install(app);

  app.setErrorHandler(answerError);
  app.setNotFoundHandler(() => {
    throw new PierError("not_found", "There is nothing at this address.");
  });
  await app.register(helmet, {
    contentSecurityPolicy: { useDefaults: false, directives: CONTENT_SECURITY_POLICY },
    // A policy for the whole host is not Pier's to set.
    strictTransportSecurity: false,
  });
  app.addHook("onRequest", async (request) => gate.check(request.headers, request.protocol));
  await app.register(cors, { origin: [...gate.options.allowOrigins], methods: ["GET", "POST", "DELETE"] });

  // These three are all that is served without a token.
  await app.register(staticFiles, {
    root: WEB_APP,
    wildcard: false,
    preCompressed: true,
    globIgnore: ["**/*.gz"],
    cacheControl: false,
    // The name of an asset changes with its content.
    setHeaders: (reply, path) => {
      reply.header("cache-control", path.startsWith(ASSETS) ? "public, max-age=31536000, immutable" : "no-cache");
    },
  });
  app.get("/healthz", async () => ({ ok: true }));
  app.get("/readyz", async () => {
    if (sessions.closing) throw shuttingDown();
    return { ok: true };
  });

  await app.register(async (guarded) => {
    await guard(guarded, keyring);
    // Or a client would take a run that is about to be resumed for one that is over.
    guarded.addHook("onRequest", () => sessions.resumer.starting);
    sockets.route(guarded);
    await guarded.register(fileRoutes, { transfers });
  });
}

function answerError(thrown: FastifyError | PierError, request: FastifyRequest, reply: FastifyReply): void {
  if (thrown instanceof PierError) {
    if (thrown.code === "unauthorized") reply.header("www-authenticate", "Bearer");
    reply.code(STATUS[thrown.code] ?? 400).send({ error: { code: thrown.code, message: thrown.message } });
  } else if (thrown.statusCode && thrown.statusCode < 500) {
    reply.code(thrown.statusCode).send({ error: { code: "invalid_request", message: thrown.message } });
  } else {
    request.log.error({ err: thrown }, "a request failed");
    reply.code(500).send({ error: { code: "internal", message: "The server failed unexpectedly. See its log." } });
  }
}
