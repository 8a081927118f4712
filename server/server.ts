/** A server that stands alone, with a port of its own. */

import { asUrlHost, HostCheck, isLoopback, isWildcard, networkUrl } from "./access/host-check.ts";
import { readTls } from "./access/tls.ts";
import { nextTurn } from "./common/clock.ts";
import { misconfigured, shuttingDown } from "./common/errors.ts";
import type { Log } from "./common/log.ts";
import { openCore } from "./core.ts";
import { createApp } from "./gateway/app.ts";
import { listen, listenLocally } from "./gateway/listen.ts";
import { installRoutes } from "./gateway/routes.ts";
import { type ServerOptions, type Settings, toBindAddress } from "./options.ts";
import type { EarlyWorker } from "./workers/spawn.ts";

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
  /** @internal Whether tokens can cross a network unencrypted. Known once the server listens. */
  readonly exposed: boolean;
}

/** @internal */
export async function openServer(settings: Settings, earlyWorker: EarlyWorker | undefined): Promise<PierServer> {
  const tls = readTls(settings.tlsCert, settings.tlsKey);
  const app = createApp(settings, tls);
  const core = await openCore(settings, app.log, earlyWorker);
  const { services } = core;
  const hostCheck = new HostCheck({ ...settings, certificate: tls?.certificate });
  const connections = await installRoutes(app, core, hostCheck, { standsAlone: true }).catch(async (error: unknown) => {
    await core.release();
    throw error;
  });

  let local: Awaited<ReturnType<typeof listenLocally>> | undefined;
  let closing: Promise<void> | undefined;
  const closeWithin = async (graceMs: number): Promise<void> => {
    await core.stopSessions(graceMs);
    connections.closeAll(shuttingDown());
    // Wait one turn of the event loop, so that each stream's last message is written before its connection is ended.
    closing ??= nextTurn()
      .then(() => app.close())
      .finally(local?.close)
      .finally(core.release);
    await closing;
  };

  const server = {
    get token(): string {
      return services.tokens.ownerToken.value;
    },
    async listen(address: Pick<ServerOptions, "host" | "port"> = {}): Promise<string> {
      if (services.sessions.closing)
        throw misconfigured("This server has been closed. Make another with createServer.");
      const host = toBindAddress(address.host ?? settings.host);
      hostCheck.boundTo(host);
      const bound = await listen(app, host, address.port ?? settings.port);
      await core.start();

      const url = `${tls ? "https" : "http"}://${isWildcard(host) ? "127.0.0.1" : asUrlHost(host)}:${bound.port}`;
      server.exposed = !isLoopback(bound.address) && !tls && server.base === null;
      if (tls) {
        services.base ??= url;
        local = await listenLocally(app);
      }
      if (isWildcard(host) && !tls) services.networkBase = networkUrl(bound.port);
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
