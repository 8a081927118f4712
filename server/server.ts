/** A server that stands alone, with a port of its own. */

import { setImmediate as nextTurnOfTheLoop } from "node:timers/promises";
import { asUrlHost, Gate, isLoopback, isWildcard } from "./access/gate.ts";
import { readTls } from "./access/tls.ts";
import { openCore } from "./core.ts";
import { createApp } from "./gateway/app.ts";
import { listen, listenLocally } from "./gateway/listen.ts";
import { installRoutes } from "./gateway/routes.ts";
import { misconfigured, resolveOptions, type ServerOptions, toBindAddress } from "./options.ts";
import type { Log } from "./session/environment.ts";
import { shuttingDown } from "./session/runner.ts";

export interface PierServer {
  /** The owner token. */
  readonly token: string;
  /** Resolves with the server's URL. */
  listen(address?: Pick<ServerOptions, "host" | "port">): Promise<string>;
  /** Refuses new work, gives the runs the `grace` period to finish, and then closes. */
  drain(): Promise<void>;
  /** Stops the runs, closes the sockets and releases the data directory. */
  close(): Promise<void>;
  /** @internal */
  readonly log: Log;
  /** @internal The public URL, if there is one, with no slash at its end. */
  readonly base: string | null;
  /** @internal Whether tokens can cross a network unencrypted. Known once it listens. */
  readonly exposed: boolean;
}

export async function createServer(options: ServerOptions = {}): Promise<PierServer> {
  const settings = resolveOptions(options);
  const tls = readTls(settings.tlsCert, settings.tlsKey);
  const app = createApp(settings, tls);
  const core = await openCore(settings, app.log);
  const { services } = core;
  const gate = new Gate({ ...settings, certificate: tls?.certificate });
  const crowd = await installRoutes(app, core, gate).catch(async (error: unknown) => {
    await core.release();
    throw error;
  });

  let local: Awaited<ReturnType<typeof listenLocally>> | undefined;
  let closing: Promise<void> | undefined;
  const closeWithin = async (graceMs: number): Promise<void> => {
    await core.stopSessions(graceMs);
    crowd.dismiss(shuttingDown());
    // A turn later, so that the last words to each stream are written before its connection is ended.
    closing ??= nextTurnOfTheLoop()
      .then(() => app.close())
      .finally(local?.close)
      .finally(core.release);
    await closing;
  };

  const server = {
    get token(): string {
      return services.keyring.ownerToken.value;
    },
    async listen(address: Pick<ServerOptions, "host" | "port"> = {}): Promise<string> {
      if (services.sessions.closing)
        throw misconfigured("This server has been closed. Make another with createServer.");
      const host = toBindAddress(address.host ?? settings.host);
      gate.boundTo(host);
      const bound = await listen(app, host, address.port ?? settings.port);
      await core.start();

      const url = `${tls ? "https" : "http"}://${isWildcard(host) ? "127.0.0.1" : asUrlHost(host)}:${bound.port}`;
      server.exposed = !isLoopback(bound.address) && !tls && server.base === null;
      if (tls) {
        services.base ??= url;
        local = await listenLocally(app);
      }
      core.announce(local?.url ?? url);
      return url;
    },
    drain: () => closeWithin(settings.graceMs),
    close: () => closeWithin(0),
    log: app.log,
    base: services.base,
    exposed: false,
  };
  return server;
}
