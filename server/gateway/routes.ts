/** Installs everything that is served over HTTP, behind the Host and Origin checks. */

import cors from "@fastify/cors";
import helmet from "@fastify/helmet";
import type { FastifyInstance } from "fastify";
import Type from "typebox";
import { PierError } from "../../protocol/errors.ts";
import { TIMING } from "../../protocol/limits.ts";
import type { HostCheck } from "../access/host-check.ts";
import type { Services } from "../commands/caller.ts";
import { shuttingDown } from "../common/errors.ts";
import type { Metrics } from "../metrics.ts";
import type { Settings } from "../options.ts";
import { apiRoutes, REPLAY_HEADER, SESSION_HEADER } from "./http/api.ts";
import { authenticateRoutes } from "./http/auth.ts";
import { channelRoutes } from "./http/channels.ts";
import { answerError } from "./http/errors.ts";
import { fileRoutes } from "./http/files.ts";
import { content, installSchemas, route } from "./http/schemas.ts";
import { signInRoutes } from "./http/sign-in.ts";
import { usageRoute } from "./http/usage.ts";
import { webAppRoutes } from "./http/web-app.ts";
import { OpenConnections } from "./open-connections.ts";
import { enableSockets, socketRoutes } from "./socket-routes.ts";

declare module "fastify" {
  interface FastifyInstance {
    /** @internal */
    describePier(): object;
  }
}

const CONTENT_SECURITY_POLICY = {
  defaultSrc: ["'self'"],
  imgSrc: ["'self'", "blob:", "data:"],
  objectSrc: ["'none'"],
  baseUri: ["'none'"],
  formAction: ["'none'"],
  frameAncestors: ["'none'"],
};

const Healthy = { security: [], response: { 200: Type.Object({ ok: Type.Boolean() }) } };

interface Served {
  services: Services;
  settings: Settings;
  metrics: Metrics;
}

/** Unless it `standsAlone`, `app` is part of a host's app, which may have some of these plugins already. */
export async function installRoutes(
  app: FastifyInstance,
  core: Served,
  hostCheck: HostCheck,
  { standsAlone = false } = {},
): Promise<OpenConnections> {
  const { services, settings, metrics } = core;
  const { sessions } = services;
  const connections = new OpenConnections(settings.maxConnections);
  // This comes first, because the WebSocket plugin's hook is what closes the socket of a refused upgrade.
  await enableSockets(app, connections);
  await installSchemas(app, () => services.base);

  app.setErrorHandler(answerError);
  await app.register(helmet, {
    contentSecurityPolicy: { useDefaults: false, directives: CONTENT_SECURITY_POLICY },
    // HSTS applies to the whole host, so Pier leaves it to whoever runs the host.
    strictTransportSecurity: false,
  });
  app.addHook("onRequest", async (request) => hostCheck.check(request.headers, request.protocol));
  // Without a timeout, a response that nobody reads would hold its memory, or its open file, forever.
  app.addHook("onSend", async (request, { raw }) => {
    if (!request.ws) raw.setTimeout(TIMING.stallMs, () => raw.destroy());
  });
  if (!app.hasRequestDecorator("corsPreflightEnabled")) {
    const exposedHeaders = [SESSION_HEADER, REPLAY_HEADER];
    await app.register(cors, {
      origin: [...settings.allowOrigins],
      methods: ["GET", "POST", "DELETE"],
      exposedHeaders,
    });
  }

  // The web app's files, /healthz and /readyz are served to anybody.
  await webAppRoutes(app, standsAlone && !settings.publicUrl?.pathname.startsWith("/assets/"));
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
      if (services.routing.problem) throw new PierError("unavailable", services.routing.problem);
      await services.store.checkWritable();
      return { ok: true };
    },
  );

  // These check credentials of their own.
  await app.register(signInRoutes, { services });
  if (services.chat) await app.register(channelRoutes, { chat: services.chat });

  await app.register(async (guarded) => {
    await authenticateRoutes(guarded, services, settings.authenticate);
    // Wait for runs to be resumed at start-up. Otherwise a client would think that such a run is over.
    guarded.addHook("onRequest", () => sessions.autoResume.starting);
    socketRoutes(guarded, services, connections);
    await guarded.register(apiRoutes, { services, connections });
    await guarded.register(fileRoutes, { services });
    usageRoute(guarded, services);

    const described = { response: { 200: Type.Object({}, { description: "This document." }) } };
    guarded.get("/openapi.json", route({ role: "viewer" }, "describe", "Describe these routes", described), async () =>
      app.describePier(),
    );
    const figures = { response: { 200: content("Prometheus's text format.", { "text/plain": Type.String() }) } };
    guarded.get(
      "/metrics",
      route({ role: "admin" }, "metrics", "Read the server's figures", figures),
      async (_, reply) => {
        const { type, text } = await metrics.scrape({ ...sessions.counts, connections: connections.size });
        return reply.type(type).send(text);
      },
    );
  });
  return connections;
}

export function notFound(): never {
  throw new PierError("not_found", "There is nothing at this address.");
}
