/** All the sessions of a server. Creates them, loads one copy of each for all callers, and unloads the unused ones. */

import type { Params } from "../../../protocol/commands.ts";
import type { PierError } from "../../../protocol/errors.ts";
import type { Actor } from "../../../protocol/people.ts";
import type { ExtensionError, SessionPage, SessionSummary } from "../../../protocol/snapshot.ts";
import { TEAM } from "../../../protocol/team.ts";
import type { Cancel } from "../../common/clock.ts";
import { shuttingDown } from "../../common/errors.ts";
import type { OwnerLimits } from "../../common/owner-limits.ts";
import type { AvailableModel, ForkPoint } from "../../common/port/to-agent.ts";
import { OWNER_TOKEN } from "../../common/scope.ts";
import type { Change } from "../../common/state.ts";
import { type Keyed, Receipts, UNKEYED } from "../../store/receipts.ts";
import type { ListFilter } from "../../store/store.ts";
import type { Deps } from "../deps.ts";
import { HostedSession, type SessionHost, type Status } from "../hosted-session.ts";
import { Pacer } from "../live/pacer.ts";
import { shortened } from "../live/startup.ts";
import { findExtensionErrors, listModels } from "../port/model-jobs.ts";
import { findSession } from "../queries/history.ts";
import type { Session } from "../session.ts";
import { AutoResume } from "./auto-resume.ts";
import { build, planFork, planSibling, type SessionPlan } from "./create.ts";
import { type ExportOptions, exportHtml } from "./export.ts";
import { ListFeeds, type ListView, listOf } from "./list-feed.ts";
import { OwnedElsewhere, SOLE_OWNER } from "./ownership.ts";

/** How long a session stays in memory after its last change. Long enough to read a reply and answer it. */
export const IDLE_MS = 5 * 60_000;

/** The shortest time between two attempts to unload a session that is in use, however short the idle time is. */
const RECHECK_MS = 10;

/** Agents then stay loaded. A session that has no agent still leaves memory after the usual time. */
const NEVER = Number.POSITIVE_INFINITY;

interface Loaded {
  hosted: Promise<HostedSession>;
  /** The status that the session last reported. */
  status: Status;
  /** How many commands are under way. */
  users: number;
  cancelUnload: Cancel | undefined;
}

export class Sessions {
  readonly feeds: ListFeeds;
  readonly autoResume: AutoResume;
  readonly pacer = new Pacer();
  readonly receipts: Receipts;
  closing = false;
  private readonly loaded = new Map<string, Loaded>();
  private readonly host: SessionHost;

  constructor(
    private readonly deps: Deps,
    private readonly idleMs = IDLE_MS,
    private readonly ownership = SOLE_OWNER,
  ) {
    this.receipts = new Receipts(deps.store);
    this.feeds = new ListFeeds(deps, (view) => this.list(view));
    this.autoResume = new AutoResume(deps, {
      running: () => this.running,
      resume: (id, since) => this.use(id, (session) => session.resumeUnattended(since)),
    });
    this.host = {
      deps,
      receipts: this.receipts,
      pacer: this.pacer,
      committed: (id, change) => this.committed(id, change),
      statusChanged: (id, status) => this.statusChanged(id, status),
      createSession: (source, point) => this.createForExtension(source, point),
    };
  }

  /** How many sessions are in memory, and how many of them are running. */
  get counts(): { loaded: number; running: number } {
    return { loaded: this.loaded.size, running: this.running.length };
  }

  /** The ids of the sessions that have a dialog open in this process. */
  get waiting(): string[] {
    return this.idsWhere(({ waiting }) => waiting);
  }

  /** The ids of the sessions that have a dialog open in any process. */
  get waitingAnywhere(): string[] {
    return [...new Set([...this.waiting, ...this.ownership.waitingElsewhere()])];
  }

  /** Closes the runs that the previous process left open, so that the list does not show them as alive. */
  async recover(): Promise<void> {
    const { store, log } = this.deps;
    // In a shared store, another process may still be running those runs.
    for (const id of this.ownership.shared ? [] : await store.running()) {
      await this.use(id, () => undefined).catch((err: unknown) => log.error({ session: id, err }, "could not recover"));
    }
    await store.sweep().catch((err: unknown) => log.warn({ err }, "could not free the space of deleted sessions"));
  }

  /** Runs `action` on a session, which stays in memory meanwhile. Actions start in the order of the calls. */
  use<Value>(id: string, action: (session: Session) => Value | Promise<Value>): Promise<Value> {
    return this.withHosted(id, ({ session }) => action(session));
  }

  /** Like `use`, for an action that only reads. It does not make this process the session's owner. */
  async peek<Value>(id: string, action: (session: Session) => Value | Promise<Value>): Promise<Value> {
    if (!this.ownership.shared || this.loaded.has(id)) return this.use(id, action);
    await this.ownership.checkUnowned(id);
    return action(await this.readOnlyCopy(id));
  }

  /** Like `peek`, but if another process owns the session, it reads the store's copy instead of throwing. */
  peekOrCopy<Value>(id: string, action: (session: Session) => Value | Promise<Value>): Promise<Value> {
    return this.peek(id, action).catch(async (error: unknown) => {
      if (error instanceof OwnedElsewhere) return action(await this.readOnlyCopy(id));
      throw error;
    });
  }

  /** Loads a read-only copy of the session from the store, whichever process owns the session. */
  async readOnlyCopy(id: string): Promise<Session> {
    return (await HostedSession.load(this.host, id, { type: "reading" })).session;
  }

  /** Like `use`, for an action that cannot be sent to another process. It asks the owner to release the session. */
  async takeAndUse<Value>(id: string, action: (session: Session) => Value | Promise<Value>): Promise<Value> {
    if (this.ownership.shared && !this.loaded.has(id)) {
      await this.ownership.requestRelease(id);
      if (!this.closing && !this.loaded.has(id)) this.load(id, true);
    }
    return this.use(id, action);
  }

  /** Frees a session now, unless it is in use. */
  async unloadNow(id: string): Promise<void> {
    const loaded = this.loaded.get(id);
    if (loaded) await this.unloadIfIdle(id, loaded, true);
  }

  /** Shows the viewers of each session in memory whether it can still run in its directory. */
  recheckDirectories(): void {
    for (const { hosted } of this.loaded.values()) {
      // A failed check is shown in the session's snapshot.
      hosted.then(({ session }) => session.checkDirectory()).catch(() => {});
    }
  }

  /** Has each session in memory that has these limits obey them. See `HostedSession.applyLimits`. */
  applyLimits(limits: OwnerLimits, by: Actor, stop: boolean): void {
    for (const [session, { hosted }] of this.loaded) {
      const apply = (loaded: HostedSession): unknown =>
        loaded.session.limits === limits && loaded.applyLimits(by, stop);
      hosted
        .then(apply, () => {})
        .catch((err: unknown) => this.deps.log.warn({ session, err }, "could not apply an account's limits"));
    }
  }

  /** For a change that no session shows any more, such as the end of a share. Each user may also be `TEAM`. */
  listsChanged(users: string[]): void {
    for (const user of users) this.changed(listOf(user));
  }

  /** Stops every session at once, because this process no longer owns them. */
  halt(reason: PierError): void {
    for (const [id, { hosted }] of [...this.loaded]) {
      this.forget(id);
      hosted.then((session) => session.halt(reason)).catch(() => {});
    }
  }

  /** The session belongs to the account of whoever gave the command, or else to the owner token. */
  create(
    command: Keyed & { by?: { user?: string | undefined } },
    plan: (deps: Deps) => Promise<SessionPlan>,
  ): Promise<string> {
    return this.receipts.once("", command, async (receiptFor) => {
      if (this.closing) throw shuttingDown();
      const planned = await plan(this.deps);
      const { id } = planned.session;
      if (this.closing) throw shuttingDown();
      await build(this.deps, planned, command.by?.user, receiptFor(id));
      this.changed(id);
      return id;
    });
  }

  async delete(command: Keyed, id: string, deleted: () => void): Promise<void> {
    // The receipt is stored outside the session's scope, since the session's own receipts are deleted with it.
    await this.receipts.once("", command, async (receiptFor) => {
      const sharing = (await this.deps.store.sharing([id])).get(id);
      await this.withHosted(id, (hosted) => hosted.delete(receiptFor("")));
      if (sharing) this.listsChanged([sharing.owner, ...sharing.users.keys(), ...(sharing.team ? [TEAM] : [])]);
      this.forget(id);
      deleted();
      this.changed(id);
      return "";
    });
  }

  /** The models that have credentials: for a session's project, or else for any session. */
  async models(id: string | undefined): Promise<AvailableModel[]> {
    const stored = id === undefined ? undefined : await findSession(this.deps.store, id);
    const cwd = stored && (await this.deps.directories.resolve(stored.cwd).catch(() => undefined));
    return listModels(this.deps, stored && cwd ? { cwd, trusted: stored.state.trusted } : undefined);
  }

  /** Loads the extensions that a new session in the first workspace would have, and gives those that fail. */
  async extensionErrors(): Promise<ExtensionError[]> {
    const cwd = await this.deps.directories.resolve(undefined);
    return shortened(await findExtensionErrors(this.deps, { cwd, trusted: null }));
  }

  exportHtml(id: string, options: ExportOptions): Promise<AsyncIterable<Uint8Array>> {
    return exportHtml(this.deps, id, options);
  }

  async list(filter: ListFilter): Promise<SessionPage> {
    const { sessions, next } = await this.deps.store.list(filter);
    return { sessions: sessions.map((line) => this.current(line, filter)), next };
  }

  /** Completes a session's summary in the list with the live state that the store does not have. */
  current(line: SessionSummary, { only, scope }: ListView): SessionSummary {
    const isOwn = only === undefined && (scope?.owners.includes(line.owner?.id ?? OWNER_TOKEN) ?? true);
    const { run, runsInTerminal = false } = this.loaded.get(line.id)?.status ?? {};
    const running = (line.running && run !== "interrupted") || runsInTerminal;
    const current = { ...line, running, waiting: this.isWaiting(line.id) };
    if (!isOwn) {
      delete current.forkOf;
      delete current.formerOwner;
    }
    return current;
  }

  /** Part of an open dialog's text, if that is what `value` names. */
  async dialogChunk({ session: id, value, offset = 0 }: Params<"fetch">): Promise<Uint8Array | undefined> {
    if (!this.isWaiting(id)) return undefined;
    return this.peek(id, (session) => session.dialogChunk(value, offset));
  }

  /** Refuses new commands, and gives runs until `deadline` to finish before it stops them. */
  async close(deadline: Promise<void>): Promise<void> {
    this.closing = true;
    this.autoResume.close();
    const closings = [...this.loaded].map(async ([id, loaded]) => {
      loaded.cancelUnload?.();
      await (await loaded.hosted).close(deadline);
      await this.deps.hooks.beforeRelease(id, deadline);
      // Another process may take the session now, and this copy must not answer in its place.
      if (this.ownership.shared) this.loaded.delete(id);
      await this.ownership.release(id);
    });
    await Promise.allSettled(closings);
    this.feeds.close();
  }

  private get running(): string[] {
    return this.idsWhere(({ run }) => run === "running");
  }

  private idsWhere(test: (status: Status) => boolean): string[] {
    return [...this.loaded].filter(([, { status }]) => test(status)).map(([id]) => id);
  }

  private async withHosted<Value>(
    id: string,
    action: (hosted: HostedSession) => Value | Promise<Value>,
  ): Promise<Value> {
    // During a shutdown, a session that is still in memory can be watched and aborted.
    if (this.closing && !this.loaded.has(id)) {
      await this.ownership.checkUnowned(id);
      throw shuttingDown();
    }
    const loaded = this.loaded.get(id) ?? this.load(id);
    loaded.users++;
    try {
      return await action(await loaded.hosted);
    } finally {
      loaded.users--;
      if (!loaded.cancelUnload) this.unloadLater(id);
      void this.releaseIfUnwanted(id, loaded);
    }
  }

  private load(id: string, insist = false): Loaded {
    const status = { run: "idle", runsInTerminal: false, waiting: false } as const;
    const loaded: Loaded = { hosted: this.open(id, insist), status, users: 0, cancelUnload: undefined };
    this.loaded.set(id, loaded);
    loaded.hosted.catch(() => this.loaded.get(id) === loaded && this.forget(id));
    return loaded;
  }

  private async open(id: string, insist: boolean): Promise<HostedSession> {
    const epoch = await this.ownership.acquire(id, insist);
    const hosted = await HostedSession.load(
      this.host,
      id,
      epoch === undefined ? { type: "lazy" } : { type: "owned", epoch },
    );
    this.ownership.opened(hosted.session);
    return hosted;
  }

  private async createForExtension(source: string, point: ForkPoint | undefined): Promise<string> {
    const { user } = await findSession(this.deps.store, source);
    const id = await this.create({ ...UNKEYED, by: { user } }, (deps) =>
      point ? planFork(deps, source, point) : planSibling(deps, source),
    );
    await this.withHosted(id, (hosted) => hosted.loadAgentBeside(source));
    return id;
  }

  private committed(id: string, change: Change): void {
    if (change.background) return;
    this.autoResume.committed(id, change);
    this.changed(id);
    this.unloadLater(id);
  }

  private statusChanged(id: string, status: Status): void {
    const loaded = this.loaded.get(id);
    if (!loaded) return;
    const before = loaded.status;
    const { run, runsInTerminal, waiting } = before;
    if (status.run === run && status.runsInTerminal === runsInTerminal && status.waiting === waiting) return;
    loaded.status = status;
    this.changed(id);
    this.deps.hooks.statusChanged(id, before, status);
  }

  private isWaiting(id: string): boolean {
    return this.loaded.get(id)?.status.waiting || this.ownership.waitingElsewhere().includes(id);
  }

  private changed(id: string): void {
    this.feeds.changed(id);
    this.ownership.changed(id);
  }

  private async releaseIfUnwanted(id: string, loaded: Loaded): Promise<void> {
    const hosted = await loaded.hosted.catch(() => undefined);
    if (hosted && loaded.users === 0 && this.ownership.shouldRelease(hosted.session))
      await this.unloadIfIdle(id, loaded, true);
  }

  private unloadLater(id: string, ms = this.idleMs): void {
    const loaded = this.loaded.get(id);
    if (!loaded || this.closing) return;
    loaded.cancelUnload?.();
    loaded.cancelUnload = this.deps.clock.after(ms === NEVER ? IDLE_MS : ms, () => void this.unloadIfIdle(id, loaded));
  }

  /** @param released Another node is to have the session, so its agent goes even if the settings would keep it. */
  private async unloadIfIdle(id: string, loaded: Loaded, released = false): Promise<void> {
    const hosted = await loaded.hosted.catch(() => undefined);
    if (!hosted) return;
    const watched = this.ownership.isWatched(hosted.session);
    if (released) await hosted.unloadAgentIfIdle(false);
    else if (this.idleMs !== NEVER) await hosted.unloadAgentIfIdle(watched);
    if (this.loaded.get(id) !== loaded) return;
    // When the store is shared, viewers watch a copy on their own node, which needs no owner.
    const needed = !this.ownership.shared && this.ownership.isWatched(hosted.session);
    if (loaded.users === 0 && hosted.unloadable && !needed) this.forget(id);
    else this.unloadLater(id, Math.max(this.idleMs, RECHECK_MS));
  }

  private forget(id: string): void {
    this.loaded.get(id)?.cancelUnload?.();
    this.loaded.delete(id);
    void this.ownership.release(id);
  }
}
