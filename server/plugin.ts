/** The server as a plugin in a host's own Fastify app. */

import type { AddressInfo } from "node:net";
import { Server as TlsServer } from "node:tls";
import type { FastifyInstance } from "fastify";
import { asUrlHost, Gate, isWildcard } from "./access/gate.ts";
import { openCore } from "./core.ts";
import { installRoutes, notFound } from "./gateway/routes.ts";
import { misconfigured, resolveOptions, type ServerOptions } from "./options.ts";
import { shuttingDown } from "./session/runner.ts";

/** The port, TLS and the log are the host's. `grace` is how long its `close` waits for runs, by default not at all. */
export type PluginOptions = Omit<ServerOptions, "host" | "port" | "tlsCert" | "tlsKey" | "logLevel">;

export async function pierPlugin(app: FastifyInstance, options: PluginOptions): Promise<void> {
  const settings = resolveOptions({ ...options, grace: options.grace ?? 0 });
  const core = await openCore(settings, app.log);
  app.addHook("onClose", core.release);

  const { server } = app;
  const prefix = app.prefix.replace(/\/$/, "");
  if (prefix !== app.prefix && prefix) throw misconfigured(`Give the prefix without its last slash, as ${prefix}.`);
  if (prefix) app.setNotFoundHandler(notFound);
  // The page's own addresses are relative, and need the slash.
  app.addHook("onRequest", async ({ url }, reply) => (url === prefix ? reply.redirect(`${prefix}/`, 308) : undefined));
  const gate = new Gate({ ...settings, certificate: undefined });
  const crowd = await installRoutes(app, core, gate);

  app.addHook("onListen", async () => {
    // A server on a Unix socket has no address.
    const { address, port } = server.address() as Partial<AddressInfo>;
    if (address) {
      gate.boundTo(address);
      const host = isWildcard(address) ? "127.0.0.1" : asUrlHost(address);
      core.announce(`${server instanceof TlsServer ? "https" : "http"}://${host}:${port}${prefix}`);
    }
    await core.start();
  });
  app.addHook("preClose", async () => {
    await core.stopSessions(settings.graceMs);
    crowd.dismiss(shuttingDown());
  });
}
