/** Everything of a server but its HTTP, which may be its own or a host app's. */

import { realpathSync } from "node:fs";
import { isWellFormedToken } from "../protocol/handshake.ts";
import { Keyring, newToken, type OwnerToken } from "./access/keyring.ts";
import { Pass } from "./access/pass.ts";
import { Workspaces } from "./access/workspaces.ts";
import type { Channels } from "./channels/channels.ts";
import type { ChannelOptions } from "./channels/plugin.ts";
import { DataDir } from "./data-dir.ts";
import type { Services } from "./gateway/caller.ts";
import { call } from "./gateway/dispatch.ts";
import { Metrics } from "./metrics.ts";
import { misconfigured, type Settings } from "./options.ts";
import { type Environment, type Log, systemClock } from "./session/environment.ts";
import { Sessions } from "./session/sessions.ts";
import { Transfers } from "./session/transfer.ts";
import { openSqlite } from "./store/sqlite.ts";

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Core {
  settings: Settings;
  services: Services;
  metrics: Metrics;
  /** Tells the terminal commands where the server is. */
  announce(url: string): void;
  /** Takes up interrupted runs. Only once it can be reached, so that a server that cannot listen starts nothing. */
  start(): Promise<void>;
  /** Refuses new work, and ends the runs that last longer than `graceMs`. A later call can shorten that. */
  stopSessions(graceMs: number): Promise<void>;
  /** The last step, after the sessions and the connections. */
  release(): Promise<void>;
}

export async function openCore(settings: Settings, log: Log): Promise<Core> {
  const directories = await Workspaces.open(settings.workspaces);
  /** Undoes each step, last first, on `release` or when a later step fails. */
  const undo: (() => unknown)[] = [];
  const release = async (): Promise<void> => {
    for (const step of undo.splice(0).reverse()) await step();
  };

  try {
    const dataDir = settings.dataDir === undefined ? undefined : DataDir.take(settings.dataDir);
    undo.push(() => dataDir?.release());
    const clock = systemClock(log);
    const cluster =
      settings.cluster && (await (await import("./cluster/cluster.ts")).Cluster.open(settings.cluster, { clock, log }));
    const store = cluster?.store ?? (await (dataDir?.openStore() ?? openSqlite(":memory:")));
    undo.push(() => (cluster ?? store).close());
    if (cluster) dataDir?.notePostgres();
    const ownerToken =
      cluster && !settings.token ? await cluster.ownerToken(dataDir) : findOwnerToken(settings.token, dataDir);
    const meter = new Metrics();
    undo.push(() => meter.close());

    // pi's SDK takes a second to load, so a mistake in the options is reported before that.
    const { PiAgents } = await import("./agent/agents.ts");
    const agents = await PiAgents.create({
      ...settings,
      log,
      profileFor: (...chat) => services.channels?.profileFor(...chat),
    });
    const environment: Environment = { store, agents, directories, log, meter, clock, approvals: settings.approvals };
    const idleMs = settings.unloadAfterMs && Math.min(settings.unloadAfterMs, LONGEST_TIMER_MS);
    const sessions = new Sessions(environment, idleMs, cluster?.tenancy);
    const keyring = new Keyring(environment, sessions.receipts, ownerToken);
    const services: Services = {
      sessions,
      transfers: new Transfers(sessions),
      keyring,
      cluster,
      workspaces: directories,
      dataDir: settings.dataDir && realpathSync(settings.dataDir),
      base: settings.publicUrl?.href.slice(0, -1) ?? null,
    };
    services.channels = settings.channels && (await openChannels(settings.channels, services));
    environment.chat = services.channels;

    const stopSessions = stopper(services);
    undo.push(() => stopSessions(0).finally(() => keyring.close()));
    await cluster?.join(services);
    await sessions.recover();
    return {
      settings,
      services,
      metrics: meter,
      announce: (url) => dataDir?.announce({ url, base: services.base }),
      async start(): Promise<void> {
        if (settings.resumeWithinMs !== undefined) await sessions.resumer.start(settings.resumeWithinMs);
        await services.channels?.start();
        cluster?.start();
      },
      stopSessions,
      release,
    };
  } catch (error) {
    await release();
    throw error;
  }
}

async function openChannels(options: ChannelOptions, services: Services): Promise<Channels> {
  const { Channels } = await import("./channels/channels.ts");
  const pass = new Pass();
  return new Channels(options, services.sessions, (arrival) =>
    call({ services, pass, actor: pass.actor() }, "ingest", arrival),
  );
}

/** Channels stop taking messages first and sending last, so that what they have taken can still be answered. */
function stopper({ sessions, channels }: Services): Core["stopSessions"] {
  const deadline = Promise.withResolvers<void>();
  let stopping: Promise<void> | undefined;
  const stop = async (): Promise<void> => {
    if (channels) await Promise.race([channels.stopAccepting(), deadline.promise]);
    await sessions.close(deadline.promise).finally(() => channels?.stop());
  };
  return (graceMs) => {
    const timer = setTimeout(deadline.resolve, Math.min(graceMs, LONGEST_TIMER_MS));
    stopping ??= stop();
    return stopping.finally(() => clearTimeout(timer));
  };
}

function findOwnerToken(given: string | undefined, dataDir: DataDir | undefined): OwnerToken {
  const value = given ?? dataDir?.ownerToken() ?? newToken();
  if (!isWellFormedToken(value))
    throw misconfigured("The owner token must be at most 1024 printable ASCII characters.");
  return { value, replace: given ? undefined : () => dataDir?.newOwnerToken() ?? newToken() };
}
