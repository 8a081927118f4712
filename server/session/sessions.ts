/** All the sessions of a server: makes them, loads each once for all who ask, and lets go of those not in use. */

import type { Params } from "../../protocol/commands.ts";
import type { PierError } from "../../protocol/errors.ts";
import type { SessionPage, SessionSummary } from "../../protocol/snapshot.ts";
import type { Change, ListFilter } from "../store/store.ts";
import type { Agent, ForkPoint } from "./agent.ts";
import { type Blueprint, build, planFork, planSibling } from "./creation.ts";
import { resumeUnattended } from "./driving.ts";
import type { Cancel, Environment } from "./environment.ts";
import { ListFeeds } from "./list-feed.ts";
import { Pacer } from "./pacer.ts";
import { type Keyed, Receipts, UNKEYED } from "./receipts.ts";
import { Resumer } from "./resumer.ts";
import { shuttingDown } from "./runner.ts";
import { Session, type SessionHost } from "./session.ts";
import type { Tenancy } from "./tenancy.ts";

/** How long a session stays in memory after its last change. Long enough to read a reply and answer it. */
export const IDLE_MS = 5 * 60_000;

/** However short that is set, a session that is in use is not looked at more often than this. */
const RECHECK_MS = 10;

interface Loaded {
  session: Promise<Session>;
  /** Commands that are under way. */
  users: number;
  cancelRest: Cancel | undefined;
}

export class Sessions implements SessionHost {
  readonly receipts: Receipts;
  readonly feeds: ListFeeds;
  readonly resumer: Resumer;
  readonly pacer = new Pacer();
  private readonly loaded = new Map<string, Loaded>();
  /** Their runs have ended, and the store cannot be told so yet. */
  private readonly stranded = new Set<string>();
  /** Those with an open dialog. */
  readonly waiting = new Set<string>();
  closing = false;

  constructor(
    readonly environment: Environment,
    private readonly idleMs = IDLE_MS,
    private readonly tenancy?: Tenancy,
  ) {
    this.receipts = new Receipts(environment.store);
    this.feeds = new ListFeeds(environment, (only) => this.list({ only }));
    this.resumer = new Resumer(environment, (id, since) => this.use(id, (session) => resumeUnattended(session, since)));
  }

  /** How many are in memory, and how many of those are running. */
  get census(): { loaded: number; running: number } {
    return { loaded: this.loaded.size, running: this.resumer.running.size };
  }

  /** Closes the runs that the previous process left open, so that the list does not show them as alive. */
  async recover(): Promise<void> {
    const { store, log } = this.environment;
    // In a cluster, that is done for each node that dies.
    for (const id of this.tenancy ? [] : await store.running()) {
      await this.use(id, () => undefined).catch((err: unknown) => log.error({ session: id, err }, "could not recover"));
    }
    await store.sweep().catch((err: unknown) => log.warn({ err }, "could not free the space of deleted sessions"));
  }

  /** Runs `action` on a session, which stays in memory meanwhile. Actions start in the order of the calls. */
  async use<Value>(id: string, action: (session: Session) => Value | Promise<Value>): Promise<Value> {
    // A session that is draining can still be watched and aborted.
    if (this.closing && !this.loaded.has(id)) {
      await this.tenancy?.checkUnowned(id);
      throw shuttingDown();
    }
    const loaded = this.loaded.get(id) ?? this.load(id);
    loaded.users++;
    try {
      return await action(await loaded.session);
    } finally {
      loaded.users--;
      if (!loaded.cancelRest) this.restLater(id);
      if (this.tenancy) void this.passOnIfUnrunnable(id, loaded);
    }
  }

  /** The same for an action that only reads. In a cluster it does not make this process the session's owner. */
  async peek<Value>(id: string, action: (session: Session) => Value | Promise<Value>): Promise<Value> {
    if (!this.tenancy || this.loaded.has(id)) return this.use(id, action);
    await this.tenancy.checkUnowned(id);
    return action(await this.stored(id));
  }

  /** As the store has it, whoever owns it. */
  stored(id: string): Promise<Session> {
    return Session.load(this, id, { type: "reading" });
  }

  /** For an action that cannot be sent to another node. */
  async bringHere<Value>(id: string, action: (session: Session) => Value | Promise<Value>): Promise<Value> {
    if (!this.tenancy || this.loaded.has(id)) return this.use(id, action);
    await this.tenancy.vacate(id);
    if (!this.closing && !this.loaded.has(id)) this.load(id, true);
    return this.use(id, action);
  }

  /** Frees a session now, unless it is in use. */
  async letGo(id: string): Promise<void> {
    const loaded = this.loaded.get(id);
    if (loaded) await this.rest(id, loaded);
  }

  /** This process has lost its right to all its sessions. */
  evict(reason: PierError): void {
    for (const [id, { session }] of [...this.loaded]) {
      this.forget(id);
      session.then((evicted) => evicted.evict(reason)).catch(() => {});
    }
  }

  create(command: Keyed, plan: (environment: Environment) => Promise<Blueprint>): Promise<string> {
    return this.receipts.once("", command, async (receiptFor) => {
      if (this.closing) throw shuttingDown();
      const blueprint = await plan(this.environment);
      const { id } = blueprint.session;
      if (this.closing) throw shuttingDown();
      await build(this.environment, blueprint, receiptFor(id));
      this.changed(id);
      return id;
    });
  }

  async branchOut(source: string, point: ForkPoint | undefined): Promise<{ id: string; agent: Agent }> {
    const id = await this.create(UNKEYED, (environment) =>
      point ? planFork(environment, source, point) : planSibling(environment, source),
    );
    const { agent } = await this.use(id, (session) => session.admit(() => session.wake()));
    return { id, agent };
  }

  async delete(command: Keyed, id: string, deleted: () => void): Promise<void> {
    // Outside the session's scope, since its receipts go with it.
    await this.receipts.once("", command, async (receiptFor) => {
      await this.use(id, (session) => session.delete(receiptFor("")));
      this.forget(id);
      deleted();
      this.changed(id);
      return "";
    });
  }

  async list(filter: ListFilter): Promise<SessionPage> {
    const { sessions, next } = await this.environment.store.list(filter);
    return { sessions: sessions.map((line) => this.current(line)), next };
  }

  /** A session's line, with what the store does not know. */
  current(line: SessionSummary): SessionSummary {
    return { ...line, running: line.running && !this.stranded.has(line.id), waiting: this.isWaiting(line.id) };
  }

  /** Part of an open dialog's text, if that is what `value` names. */
  async dialogChunk({ session: id, value, offset = 0 }: Params<"fetch">): Promise<Uint8Array | undefined> {
    if (!this.isWaiting(id)) return undefined;
    return this.peek(id, ({ stage }) => stage.dialogs.chunk(value, offset));
  }

  setWaiting(id: string, waiting: boolean): void {
    if (waiting === this.waiting.has(id)) return;
    if (waiting) this.waiting.add(id);
    else this.waiting.delete(id);
    this.changed(id);
  }

  committed(id: string, change: Change): void {
    this.stranded.delete(id);
    this.resumer.committed(id, change);
    this.changed(id);
    this.restLater(id);
  }

  strand(id: string): void {
    this.stranded.add(id);
    this.changed(id);
  }

  /** Refuses new commands, and gives runs until `deadline` to finish before it stops them. */
  async close(deadline: Promise<void>): Promise<void> {
    this.closing = true;
    this.resumer.close();
    const closings = [...this.loaded].map(async ([id, loaded]) => {
      loaded.cancelRest?.();
      await (await loaded.session).close(deadline);
      await this.environment.chat?.finishSending(id, deadline);
      // Another node may take it now, and this copy must not answer in that one's stead.
      if (this.tenancy) this.loaded.delete(id);
      await this.tenancy?.release(id);
    });
    await Promise.allSettled(closings);
    this.feeds.close();
  }

  private load(id: string, insist = false): Loaded {
    const loaded: Loaded = { session: this.open(id, insist), users: 0, cancelRest: undefined };
    this.loaded.set(id, loaded);
    loaded.session.catch(() => this.loaded.get(id) === loaded && this.forget(id));
    return loaded;
  }

  private async open(id: string, insist: boolean): Promise<Session> {
    if (!this.tenancy) return Session.load(this, id, { type: "lazy" });
    const epoch = await this.tenancy.acquire(id, insist);
    const session = await Session.load(this, id, { type: "owned", epoch });
    this.tenancy.opened(session);
    return session;
  }

  /** An owner that lacks the session's directory would keep it from a node that has it. */
  private async passOnIfUnrunnable(id: string, loaded: Loaded): Promise<void> {
    const session = await loaded.session.catch(() => undefined);
    if (session?.lacksDirectory && loaded.users === 0) await this.rest(id, loaded);
  }

  private isWaiting(id: string): boolean {
    return this.waiting.has(id) || (this.tenancy?.isWaiting(id) ?? false);
  }

  private changed(id: string): void {
    this.feeds.changed(id);
    this.tenancy?.changed(id);
  }

  private restLater(id: string, ms = this.idleMs): void {
    const loaded = this.loaded.get(id);
    if (!loaded || this.closing) return;
    loaded.cancelRest?.();
    loaded.cancelRest = this.environment.clock.after(ms, () => void this.rest(id, loaded));
  }

  private async rest(id: string, loaded: Loaded): Promise<void> {
    const session = await loaded.session.catch(() => undefined);
    if (!session) return;
    await session.rest();
    if (this.loaded.get(id) !== loaded) return;
    // In a cluster viewers watch a relay, which needs no owner.
    const watched = !this.tenancy && session.gallery.broadcaster.watched;
    if (loaded.users === 0 && session.dormant && !watched) this.forget(id);
    else this.restLater(id, Math.max(this.idleMs, RECHECK_MS));
  }

  private forget(id: string): void {
    this.loaded.get(id)?.cancelRest?.();
    this.loaded.delete(id);
    this.stranded.delete(id);
    this.waiting.delete(id);
    this.resumer.running.delete(id);
    void this.tenancy?.release(id);
  }
}
