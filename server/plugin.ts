/** The server as a plugin in a host's own Fastify app. */

import type { AddressInfo } from "node:net";
import { Server as TlsServer } from "node:tls";
import type { FastifyInstance } from "fastify";
import { asUrlHost, HostCheck, isWildcard } from "./access/host-check.ts";
import { misconfigured, shuttingDown } from "./common/errors.ts";
import { openCore } from "./core.ts";
import { installRoutes, notFound } from "./gateway/routes.ts";
import { resolveOptions, type ServerOptions } from "./options.ts";

/**
 * The host app controls the port, TLS and the log. `grace` is how long the host's `close` waits for runs. By default it
 * does not wait.
 */
export type PluginOptions = Omit<ServerOptions, "host" | "port" | "tlsCert" | "tlsKey" | "logLevel">;

export async function pierPlugin(app: FastifyInstance, options: PluginOptions): Promise<void> {
  const settings = resolveOptions({ ...options, grace: options.grace ?? 0 });
  const core = await openCore(settings, app.log);
  app.addHook("onClose", core.release);

  const { server } = app;
  const prefix = app.prefix.replace(/\/$/, "");
  if (prefix !== app.prefix && prefix) throw misconfigured(`Give the prefix without its last slash, as ${prefix}.`);
  if (prefix) app.setNotFoundHandler(notFound);
  // The web app uses relative URLs, which need the trailing slash.
  app.addHook("onRequest", async ({ url }, reply) => (url === prefix ? reply.redirect(`${prefix}/`, 308) : undefined));
  const hostCheck = new HostCheck({ ...settings, certificate: undefined });
  const connections = await installRoutes(app, core, hostCheck);

  app.addHook("onListen", async () => {
    // A server on a Unix socket has no address.
    const { address, port } = server.address() as Partial<AddressInfo>;
    if (address) {
      hostCheck.boundTo(address);
      const host = isWildcard(address) ? "127.0.0.1" : asUrlHost(address);
      core.announce(`${server instanceof TlsServer ? "https" : "http"}://${host}:${port}${prefix}`);
    }
    await core.start();
  });
  // Fastify cuts a preClose hook off at its pluginTimeout, but sets no limit for onClose hooks. The onClose hooks run
  // in reverse order, so a hook that is added this late runs before Fastify's own, while viewers are still connected.
  app.addHook("onReady", async () => {
    app.addHook("onClose", async () => {
      await core.stopSessions(settings.graceMs);
      connections.closeAll(shuttingDown());
    });
  });
}
