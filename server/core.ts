/** The whole server except its HTTP layer, which is either Pier's own or a host app's. */

import { realpathSync } from "node:fs";
import { isWellFormedToken } from "../protocol/handshake.ts";
import { newToken } from "./access/secrets.ts";
import { type OwnerToken, Tokens } from "./access/tokens.ts";
import { Workspaces } from "./access/workspaces.ts";
import { LazyAccounts } from "./accounts/index.ts";
import { TRANSCRIPTS } from "./agent/transcripts.ts";
import { openAgents } from "./agents.ts";
import type { Channels } from "./channels/channels.ts";
import type { ChannelOptions } from "./channels/plugin.ts";
import { localRouting, type Services } from "./commands/caller.ts";
import { type Cancel, LONGEST_TIMER_MS, systemClock } from "./common/clock.ts";
import { misconfigured } from "./common/errors.ts";
import type { Log } from "./common/log.ts";
import { Looking } from "./common/looking.ts";
import type { SessionFolders } from "./common/session-folders.ts";
import { DataDir, makeTemporaryFolder, removeTemporaryFolder } from "./data-dir.ts";
import { Follower } from "./following/follower.ts";
import { Metrics } from "./metrics.ts";
import { LazyModelSetup } from "./model-setup/index.ts";
import { Notifications } from "./notifications.ts";
import type { Settings } from "./options.ts";
import { LazySandboxes } from "./sandboxes.ts";
import { type Deps, Importer, joinHooks, modelRelay, NO_DIRECTORY_HOOKS, NO_HOOKS, Sessions } from "./session/index.ts";
import { openSqlite } from "./store/sqlite/open.ts";
import type { EarlyWorker } from "./workers/spawn.ts";
import { Workflow } from "./workflow/workflow.ts";

/** In a cluster, a session can be deleted on another node, which leaves its files here. */
const SWEEP_MS = 60 * 60_000;

export interface Core {
  settings: Settings;
  services: Services;
  metrics: Metrics;
  /** Tells the terminal commands where the server is. */
  announce(url: string): void;
  /** Resumes interrupted runs. Call it once the server listens, so that a server that cannot listen starts nothing. */
  start(): Promise<void>;
  /** Refuses new work, and ends the runs that last longer than `graceMs`. A later call can shorten the grace period. */
  stopSessions(graceMs: number): Promise<void>;
  /** The last step of closing. Call it after the sessions have stopped and the connections are closed. */
  release(): Promise<void>;
}

export async function openCore(settings: Settings, log: Log, earlyWorker?: EarlyWorker): Promise<Core> {
  const directories = await Workspaces.open(settings.workspaces);
  /** Undoes each step, last first, on `release` or when a later step fails. */
  const undo: (() => unknown)[] = [];
  const release = async (): Promise<void> => {
    for (const step of undo.splice(0).reverse()) await step();
  };

  try {
    const dataDir = settings.dataDir === undefined ? undefined : DataDir.take(settings.dataDir);
    undo.push(() => dataDir?.release());
    const folder = realpathSync(settings.dataDir ?? makeTemporaryFolder());
    if (!dataDir) undo.push(() => removeTemporaryFolder(folder));
    directories.dataDir = folder;
    const clock = systemClock(log);
    let channels: Channels | undefined;
    const chat = { profileFor: (session: string) => channels?.profileFor(session), relay: () => modelRelay(deps) };
    // Workers start first, so that they load pi while the store opens. In this process pi is loaded last, so that a
    // mistake in the options is reported without that wait.
    const early =
      settings.workers && (await openAgents({ ...settings, dataDir: folder, earlyWorker }, clock, log, chat));
    undo.push(() => early?.close());
    const cluster =
      settings.cluster && (await (await import("./cluster/cluster.ts")).Cluster.open(settings.cluster, { clock, log }));
    const store = cluster?.store ?? (await (dataDir?.openStore(log) ?? openSqlite(":memory:")));
    undo.push(() => (cluster ?? store).close());
    if (cluster) dataDir?.notePostgres();
    const ownerToken =
      cluster && !settings.token ? await cluster.ownerToken(dataDir) : findOwnerToken(settings.token, dataDir);
    const meter = new Metrics(early?.pool);
    undo.push(() => meter.close());

    const agents = early ?? (await openAgents({ ...settings, dataDir: folder }, clock, log, chat));
    undo.push(() => agents.close());
    const { connect, pool, workingCopies } = agents;
    const { approvals } = settings;
    const sandboxSettings = pool && {
      dataDir: folder,
      domains: settings.allowDomains,
      pi: pool.settings.pi,
      limit: pool.status().limit,
    };
    const sandboxes = new LazySandboxes(sandboxSettings, (): Workflow => workflow);
    undo.push(() => sandboxes.close());
    const deps: Deps = {
      store,
      connect: sandboxes.around(connect),
      requiresSandbox: settings.sandbox,
      limitsOf: async (user) => (await accounts.load()).accountOf(user),
      transcripts: { ...TRANSCRIPTS, removeWorkingCopy: (session) => workingCopies.remove(session) },
      directories,
      log,
      meter,
      clock,
      approvals,
      hooks: NO_HOOKS,
      directoryHooks: NO_DIRECTORY_HOOKS,
    };
    const sessions = new Sessions(deps, settings.unloadAfterMs, cluster?.ownership);
    if (settings.editableWorkspaces) {
      const changed = (): void => sessions.recheckDirectories();
      await directories.allowAdded({ read: () => store.workspaces(), shared: cluster !== undefined, changed });
    }
    const workflow = new Workflow(deps, sessions, { folder, checkpoints: settings.checkpoints }, sandboxes.sandboxes);
    deps.directoryHooks = workflow;
    undo.push(() => workflow.close());
    const tokens = new Tokens(deps, sessions.receipts, ownerToken);
    const accounts: LazyAccounts = new LazyAccounts(settings.accounts, {
      store,
      clock,
      log,
      sessions,
      tokens,
      workflow,
      workspaces: directories,
    });
    undo.push(() => accounts.close());
    const modelSetup = new LazyModelSetup(deps, cluster !== undefined);
    undo.push(() => modelSetup.close());
    const follower = new Follower(deps, sessions);
    const services: Services = {
      sessions,
      importer: new Importer(deps, sessions),
      modelSetup,
      follower,
      tokens,
      accounts,
      workspaces: directories,
      workflow,
      store,
      clock,
      log,
      routing: cluster ?? localRouting(sessions),
      workers: pool,
      sandboxRules: { required: settings.sandbox, allowedDomains: settings.allowDomains },
      sandboxes: sandboxes.commands,
      directAccess: settings.directAccess,
      looking: new Looking(clock),
      push: async () => (await notifications.load()).push,
      base: settings.publicUrl?.href.slice(0, -1) ?? null,
    };
    const notifications: Notifications = new Notifications(settings, deps, services, dataDir);
    undo.push(() => notifications.stop());
    await notifications.loadIfNeeded();
    if (settings.channels) {
      channels = await openChannels(settings.channels, deps, services);
      services.chat = channels;
      deps.hooks = joinHooks(deps.hooks, channels);
      await pool?.chatAgents();
    }

    const stopSessions = stopper(sessions, channels);
    undo.push(() => stopSessions(0).finally(() => tokens.close()));
    undo.push(() => follower.close());
    await cluster?.join(deps, services);
    await sessions.recover();
    workflow.recover();
    for (const folders of [workingCopies, workflow.attachments, sandboxes]) undo.push(sweepRegularly(folders, deps));
    return {
      settings,
      services,
      metrics: meter,
      announce(url: string): void {
        try {
          dataDir?.announce({ url, base: services.base });
        } catch (err) {
          log.warn({ err }, "could not write down the server's address, so terminal commands need PIER_URL");
        }
      },
      async start(): Promise<void> {
        if (settings.resumeWithinMs !== undefined) await sessions.autoResume.start(settings.resumeWithinMs);
        await channels?.start();
        await tokens.devices
          .removeOutdated()
          .catch((err: unknown) => log.warn({ err }, "could not remove the devices of an earlier owner token"));
        await notifications.start();
        cluster?.start();
        follower.scan();
      },
      stopSessions,
      release,
    };
  } catch (error) {
    await release();
    throw error;
  }
}

async function openChannels(options: ChannelOptions, deps: Deps, services: Services): Promise<Channels> {
  const { Channels } = await import("./channels/channels.ts");
  return new Channels(options, deps, services);
}

/**
 * Channels stop accepting messages before the sessions close, and stop sending only afterwards. So messages that were
 * accepted can still be answered.
 */
function stopper(sessions: Sessions, channels: Channels | undefined): Core["stopSessions"] {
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

function sweepRegularly(folders: Pick<SessionFolders, "sweep">, { store, log }: Deps): Cancel {
  const sweep = (): void => {
    folders
      .sweep(async (session) => (await store.read(session)) !== undefined)
      .catch((err: unknown) => log.warn({ err }, "could not remove the files of deleted sessions"));
  };
  sweep();
  const timer = setInterval(sweep, SWEEP_MS).unref();
  return () => clearInterval(timer);
}

function findOwnerToken(given: string | undefined, dataDir: DataDir | undefined): OwnerToken {
  const value = given ?? dataDir?.ownerToken() ?? newToken();
  if (!isWellFormedToken(value))
    throw misconfigured("The owner token must be at most 1024 printable ASCII characters.");
  return { value, replace: given ? undefined : () => dataDir?.newOwnerToken() ?? newToken() };
}
