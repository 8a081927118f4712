/** Puts the parts together into a server that can listen and close. */

import type { AddressInfo } from "node:net";
import Fastify, { type FastifyInstance, type FastifyRequest } from "fastify";
import { messageOf, type PierError } from "../protocol/errors.ts";
import { isWellFormedToken } from "../protocol/handshake.ts";
import { asUrlHost, Gate, isWildcard } from "./access/gate.ts";
import { Workspaces } from "./access/workspaces.ts";
import { DataDir } from "./data-dir.ts";
import { installRoutes } from "./gateway/routes.ts";
import { type LogLevel, misconfigured, resolveOptions, type ServerOptions, toBindAddress } from "./options.ts";
import { type Log, systemClock } from "./session/environment.ts";
import { Sessions } from "./session/sessions.ts";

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
}

export async function createServer(options: ServerOptions = {}): Promise<PierServer> {
  const settings = resolveOptions(options);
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
    const token = settings.token ?? dataDir.ownerToken();
    if (!isWellFormedToken(token))
      throw misconfigured("The owner token must be at most 1024 printable ASCII characters.");
    const app = createApp(settings.logLevel);
    undo.push(() => app.close());

    // pi's SDK takes a second to load, so a mistake in the options is reported before that.
    const { PiAgents } = await import("./agent/agents.ts");
    const agents = await PiAgents.create({ ...settings, log: app.log });
    const sessions = new Sessions({ store, agents, directories, clock: systemClock(app.log), log: app.log });
    undo.push(() => sessions.close(deadline.promise));
    await sessions.recover();

    const gate = new Gate(token, settings.allowOrigins);
    await installRoutes(app, sessions, gate, settings.maxConnections);

    const listen: PierServer["listen"] = async (address = {}) => {
      const host = toBindAddress(address.host ?? settings.host);
      const port = address.port ?? settings.port;
      gate.boundTo(host);
      await app.listen({ host, port }).catch((error: unknown) => Promise.reject(cannotListen(host, port, error)));
      const bound = app.server.address() as AddressInfo;
      const url = `http://${isWildcard(host) ? "127.0.0.1" : asUrlHost(host)}:${bound.port}`;
      dataDir.announce(url);
      // Only now, so that a server that cannot listen starts nothing.
      if (settings.resumeWithinMs !== undefined) await sessions.resumer.start(settings.resumeWithinMs);
      return url;
    };
    return { token, listen, drain: () => closeWithin(settings.graceMs), close, log: app.log };
  } catch (error) {
    await close();
    throw error;
  }
}

function createApp(level: LogLevel): FastifyInstance {
  // Without the query, in case somebody puts a token there.
  const req = ({ method, url }: FastifyRequest): Record<string, unknown> => ({ method, path: url.split("?")[0] });
  return Fastify({ logger: { level, stream: process.stderr, serializers: { req } }, forceCloseConnections: true });
}

function cannotListen(host: string, port: number, cause: unknown): PierError {
  const taken = (cause as NodeJS.ErrnoException).code === "EADDRINUSE";
  const message = taken
    ? `Port ${port} on ${host} is in use. Stop what is using it, or choose another with --port.`
    : `Cannot listen on ${host}, port ${port} (${messageOf(cause)}). Check --host and --port.`;
  return misconfigured(message, cause);
}
