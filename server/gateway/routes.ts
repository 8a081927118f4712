/** Everything that is served over HTTP, behind one gate. */

import { join } from "node:path";
import { fileURLToPath } from "node:url";
import cors from "@fastify/cors";
import helmet from "@fastify/helmet";
import staticFiles from "@fastify/static";
import type { FastifyInstance } from "fastify";
import Type from "typebox";
import { PierError } from "../../protocol/errors.ts";
import type { Gate } from "../access/gate.ts";
import type { Core } from "../core.ts";
import { shuttingDown } from "../session/runner.ts";
import { Crowd } from "./crowd.ts";
import { guard } from "./guard.ts";
import { apiRoutes, REPLAY_HEADER, SESSION_HEADER } from "./http/api.ts";
import { channelRoutes } from "./http/channels.ts";
import { answerError } from "./http/errors.ts";
import { fileRoutes } from "./http/files.ts";
import { content, installSchemas, route } from "./http/schemas.ts";
import { enableSockets, socketRoutes } from "./sockets.ts";

declare module "fastify" {
  interface FastifyInstance {
    /** @internal */
    describePier(): object;
  }
}

const WEB_APP = fileURLToPath(new URL("dist/web/", import.meta.resolve("pi-pier/package.json")));

const ASSETS = join(WEB_APP, "assets");

const CONTENT_SECURITY_POLICY = {
  defaultSrc: ["'self'"],
  imgSrc: ["'self'", "blob:", "data:"],
  objectSrc: ["'none'"],
  baseUri: ["'none'"],
  formAction: ["'none'"],
  frameAncestors: ["'none'"],
};

const Healthy = { security: [], response: { 200: Type.Object({ ok: Type.Boolean() }) } };

/** `app` may be part of a host's app, which may have some of these plugins already. */
export async function installRoutes(app: FastifyInstance, core: Core, gate: Gate): Promise<Crowd> {
  const { services, settings, metrics } = core;
  const { sessions, transfers, keyring } = services;
  const crowd = new Crowd(settings.maxConnections);
  // First, because its hook is what closes the socket of an upgrade that is refused.
  await enableSockets(app);
  await installSchemas(app, () => services.base);

  app.setErrorHandler(answerError);
  await app.register(helmet, {
    contentSecurityPolicy: { useDefaults: false, directives: CONTENT_SECURITY_POLICY },
    // A policy for the whole host is not Pier's to set.
    strictTransportSecurity: false,
  });
  app.addHook("onRequest", async (request) => gate.check(request.headers, request.protocol));
  if (!app.hasRequestDecorator("corsPreflightEnabled")) {
    const exposedHeaders = [SESSION_HEADER, REPLAY_HEADER];
    await app.register(cors, {
      origin: [...settings.allowOrigins],
      methods: ["GET", "POST", "DELETE"],
      exposedHeaders,
    });
  }

  // These three are all that is served without a token.
  await app.register(staticFiles, {
    root: WEB_APP,
    wildcard: false,
    decorateReply: false,
    preCompressed: true,
    globIgnore: ["**/*.gz"],
    cacheControl: false,
    // The name of an asset changes with its content.
    setHeaders: (reply, path) => {
      reply.header("cache-control", path.startsWith(ASSETS) ? "public, max-age=31536000, immutable" : "no-cache");
    },
  });
  app.get(
    "/healthz",
    { schema: { operationId: "health", summary: "Say that the server is alive", ...Healthy } },
    async () => ({ ok: true }),
  );
  app.get(
    "/readyz",
    { schema: { operationId: "readiness", summary: "Say that the server takes work", ...Healthy } },
    async () => {
      if (sessions.closing) throw shuttingDown();
      if (services.cluster?.problem) throw new PierError("unavailable", services.cluster.problem);
      return { ok: true };
    },
  );

  if (services.channels) await app.register(channelRoutes, { channels: services.channels });

  await app.register(async (guarded) => {
    await guard(guarded, keyring, settings.authenticate, sessions.environment.clock);
    // Or a client would take a run that is about to be resumed for one that is over.
    guarded.addHook("onRequest", () => sessions.resumer.starting);
    socketRoutes(guarded, services, crowd);
    await guarded.register(apiRoutes, { services, crowd });
    await guarded.register(fileRoutes, { transfers });

    const described = { response: { 200: Type.Object({}, { description: "This document." }) } };
    guarded.get("/openapi.json", route("viewer", "describe", "Describe these routes", described), async () =>
      app.describePier(),
    );
    const figures = { response: { 200: content("Prometheus's text format.", { "text/plain": Type.String() }) } };
    guarded.get("/metrics", route("owner", "metrics", "Read the server's figures", figures), async (_, reply) => {
      const { type, text } = await metrics.scrape({ ...sessions.census, connections: crowd.members.size });
      return reply.type(type).send(text);
    });
  });
  return crowd;
}

export function notFound(): never {
  throw new PierError("not_found", "There is nothing at this address.");
}
