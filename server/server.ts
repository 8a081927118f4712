/** Puts the parts together into a server that can listen and close. */

import { realpathSync } from "node:fs";
import { isWellFormedToken } from "../protocol/handshake.ts";
import { asUrlHost, Gate, isLoopback, isWildcard } from "./access/gate.ts";
import { Keyring, type OwnerToken } from "./access/keyring.ts";
import { readTls } from "./access/tls.ts";
import { Workspaces } from "./access/workspaces.ts";
import { DataDir } from "./data-dir.ts";
import { createApp } from "./gateway/app.ts";
import { listen, listenLocally } from "./gateway/listen.ts";
import { installRoutes } from "./gateway/routes.ts";
import { misconfigured, resolveOptions, type ServerOptions, toBindAddress } from "./options.ts";
import { type Log, systemClock } from "./session/environment.ts";
import { Sessions } from "./session/sessions.ts";
import { Transfers } from "./session/transfer.ts";

const LONGEST_TIMER_MS = 2 ** 31 - 1;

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
  const directories = await Workspaces.open(settings.workspaces);
  const dataDir = DataDir.take(settings.dataDir);

  /** Undoes each step, last first, on `close` or when a later step fails. */
  const undo: (() => unknown)[] = [() => dataDir.release()];
  let closing: Promise<void> | undefined;
  const deadline = Promise.withResolvers<void>();
  const closeWithin = (graceMs: number): Promise<void> => {
    const timer = setTimeout(deadline.resolve, Math.min(graceMs, LONGEST_TIMER_MS));
    closing ??= (async () => {
      for (const step of undo.toReversed()) await step();
    })();
    return closing.finally(() => clearTimeout(timer));
  };
  const close = (): Promise<void> => closeWithin(0);

  try {
    const store = await dataDir.openStore();
    undo.push(() => store.close());
    const ownerToken = findOwnerToken(settings.token, dataDir);
    const app = createApp(settings, tls);
    const { log } = app;
    let local: Awaited<ReturnType<typeof listenLocally>> | undefined;
    undo.push(() => app.close().finally(local?.close));

    // pi's SDK takes a second to load, so a mistake in the options is reported before that.
    const { PiAgents } = await import("./agent/agents.ts");
    const agents = await PiAgents.create({ ...settings, log });
    const environment = { store, agents, directories, clock: systemClock(log), log, approvals: settings.approvals };
    const sessions = new Sessions(environment);
    const keyring = new Keyring(environment, sessions.receipts, ownerToken);
    undo.push(() => sessions.close(deadline.promise).finally(() => keyring.close()));
    await sessions.recover();

    const base = settings.publicUrl?.href.slice(0, -1) ?? null;
    const services = {
      sessions,
      transfers: new Transfers(sessions),
      keyring,
      workspaces: directories,
      dataDir: realpathSync(settings.dataDir),
      base,
    };
    const gate = new Gate({ ...settings, certificate: tls?.certificate });
    await installRoutes(app, services, gate, settings.maxConnections);

    const server = {
      get token(): string {
        return ownerToken.value;
      },
      async listen(address: Pick<ServerOptions, "host" | "port"> = {}): Promise<string> {
        const host = toBindAddress(address.host ?? settings.host);
        gate.boundTo(host);
        const bound = await listen(app, host, address.port ?? settings.port);
        // Only now, so that a server that cannot listen starts nothing.
        if (settings.resumeWithinMs !== undefined) await sessions.resumer.start(settings.resumeWithinMs);

        const url = `${tls ? "https" : "http"}://${isWildcard(host) ? "127.0.0.1" : asUrlHost(host)}:${bound.port}`;
        server.exposed = !isLoopback(bound.address) && !tls && base === null;
        if (tls) {
          services.base ??= url;
          local = await listenLocally(app);
        }
        dataDir.announce({ url: local?.url ?? url, base: services.base });
        return url;
      },
      drain: () => closeWithin(settings.graceMs),
      close,
      log,
      base,
      exposed: false,
    };
    return server;
  } catch (error) {
    await close();
    throw error;
  }
}

function findOwnerToken(given: string | undefined, dataDir: DataDir): OwnerToken {
  const value = given ?? dataDir.ownerToken();
  if (!isWellFormedToken(value))
    throw misconfigured("The owner token must be at most 1024 printable ASCII characters.");
  return { value, replace: given ? undefined : () => dataDir.newOwnerToken() };
}
