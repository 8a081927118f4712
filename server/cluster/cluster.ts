/** One node of a cluster. A server on PostgreSQL with no NATS is a cluster of one. */

import { newToken } from "../access/secrets.ts";
import type { OwnerToken } from "../access/tokens.ts";
import type { Caller, Route, Routing, Services } from "../commands/caller.ts";
import { type Cancel, settlesWithin } from "../common/clock.ts";
import { noSuchSession } from "../common/errors.ts";
import { newId } from "../common/ids.ts";
import type { LookingReport } from "../common/looking.ts";
import type { DataDir } from "../data-dir.ts";
import type { ClusterSettings } from "../options.ts";
import type { Deps, Ownership, Room, Session, Sessions } from "../session/index.ts";
import { Leases, type SessionLease } from "../store/postgres/leases.ts";
import { connectPostgres, type Database, migratePostgres, patiently, postgresStore } from "../store/postgres/open.ts";
import type { Store } from "../store/store.ts";
import { type Bus, EVERYONE, LOOKING, NO_BUS, subjectOf } from "./bus.ts";
import { EventForwarder } from "./event-forwarder.ts";
import { NodeLease } from "./lease.ts";
import { ListUpdates } from "./list-updates.ts";
import type { ToEveryone, ToNode } from "./messages.ts";
import { LONGEST_HEARTBEAT_MS, NO_DATABASE, NO_NATS, type Node, OUTDATED, unavailable } from "./node.ts";
import { OwnedSessions } from "./owned-sessions.ts";
import { Relays } from "./relays.ts";
import { Router } from "./router.ts";

const HEARTBEATS_PER_LEASE = 10;
const SEARCH_MS = 500;
const SHORTEST_QUERY_TIMEOUT_MS = 5000;

export const TOKEN_SETTING = "owner token";

export class Cluster implements Node, Routing {
  readonly name = newId();
  readonly store: Store;
  readonly heartbeatMs: number;
  private readonly router: Router;
  readonly ownership: Ownership;
  bus: Bus = NO_BUS;
  /** `deps` and `services` are set by `join`. */
  deps!: Deps;
  private services!: Services;
  private readonly leases: Leases;
  /** The lease has a connection of its own, so that no amount of other work can hold a renewal up. */
  private readonly leaseConnection: Database;
  private readonly lease: NodeLease;
  private readonly relays = new Relays(this);
  private readonly eventForwarder = new EventForwarder(this);
  private readonly listUpdates: ListUpdates;
  private readonly ownedSessions: OwnedSessions;
  private readonly searches = new Map<string, (node: string) => void>();
  private refreshToken: (() => Promise<void>) | undefined;
  private unsubscribe: Cancel | undefined;
  private cancelBeat: Cancel | undefined;
  private upkeep: Promise<void> | undefined;

  private constructor(
    private readonly settings: ClusterSettings,
    tools: Pick<Deps, "clock" | "log">,
  ) {
    const { database, leaseMs, nats } = settings;
    const db = connectPostgres(database, Math.max(leaseMs, SHORTEST_QUERY_TIMEOUT_MS));
    this.heartbeatMs = Math.min(leaseMs / HEARTBEATS_PER_LEASE, LONGEST_HEARTBEAT_MS);
    this.store = postgresStore(db, () => this.id !== undefined, tools.log.warn.bind(tools.log));
    this.listUpdates = new ListUpdates(this, tools.clock);
    this.leases = new Leases(db);
    this.leaseConnection = connectPostgres(database, leaseMs / 2, 1);
    this.lease = new NodeLease(
      new Leases(this.leaseConnection),
      { leaseMs, heartbeatMs: this.heartbeatMs },
      tools,
      () => this.leaseChanged(),
    );
    this.router = new Router(this, this.eventForwarder, nats === undefined ? leaseMs + this.heartbeatMs : undefined);
    const ownedSessions = new OwnedSessions(
      this,
      (use) => this.withLeases(use),
      (session, message) => this.relays.get(session)?.receive(message),
    );
    this.ownedSessions = ownedSessions;
    this.ownership = {
      shared: true,
      acquire: (session, insist) => ownedSessions.acquire(session, insist),
      requestRelease: (session) => ownedSessions.requestRelease(session),
      checkUnowned: (session) => ownedSessions.checkUnowned(session),
      opened: (session) => ownedSessions.opened(session),
      // An owner that lacks the session's directory would keep the session from a node that has it.
      shouldRelease: (session) => session.lacksDirectory,
      release: (session) => ownedSessions.release(session),
      changed: (session) => this.listUpdates.add(session),
      waitingElsewhere: () => this.listUpdates.waitingElsewhere(),
      isWatched: ({ id }) => this.relays.get(id) !== undefined || ownedSessions.isWatchedElsewhere(id),
    };
  }

  static async open(settings: ClusterSettings, tools: Pick<Deps, "clock" | "log">): Promise<Cluster> {
    await migratePostgres(settings.database);
    return new Cluster(settings, tools);
  }

  get id(): string | undefined {
    return this.lease.id;
  }

  get sessions(): Sessions {
    return this.services.sessions;
  }

  get problem(): string | null {
    if (this.lease.outdated) return OUTDATED;
    if (!this.lease.reachable) return NO_DATABASE;
    return this.bus.connected ? null : NO_NATS;
  }

  /** All nodes share one owner token. Each node keeps a copy in its data directory, for the terminal commands. */
  async ownerToken(dataDir: DataDir | undefined): Promise<OwnerToken> {
    const read = (): Promise<string> => this.withLeases((leases) => leases.setting(TOKEN_SETTING, newToken()));
    const keep = (token: string): string => dataDir?.newOwnerToken(token) ?? token;
    this.refreshToken = async () => {
      const { tokens } = this.services;
      const { value } = tokens.ownerToken;
      const shared = await read();
      // If this node rotated the token during the read, its own token is newer than the one that was read.
      if (shared !== value && value === tokens.ownerToken.value) tokens.adopt(keep(shared));
    };
    const replace = async (): Promise<string> => {
      const token = newToken();
      await this.withLeases((leases) => leases.changeSetting(TOKEN_SETTING, token));
      return keep(token);
    };
    return { value: keep(await read()), replace };
  }

  async join(deps: Deps, services: Services): Promise<void> {
    this.deps = deps;
    this.services = services;
    const { nats } = this.settings;
    if (nats !== undefined) {
      const { connectNats } = await import("./nats.ts");
      this.bus = await connectNats(
        nats,
        await this.leases.setting("cluster", newId()),
        2 * this.heartbeatMs,
        this.deps.log,
      );
    }
    this.bus.subscribe<ToEveryone>(EVERYONE, (message) => void this.receiveBroadcast(message));
    services.tokens.onRevocation = () => this.bus.publish(EVERYONE, { type: "revocation" } satisfies ToEveryone);
    this.bus.subscribe<LookingReport>(LOOKING, (report) => services.looking.add(report));
    services.looking.onReport = (report) => this.bus.publish(LOOKING, report);
    await this.lease.start();
  }

  /** Starts the heartbeat. From now on, this node takes over the sessions of nodes that die. */
  start(): void {
    this.ownedSessions.beat();
    for (const part of [this.relays, this.eventForwarder, this.router, this.listUpdates]) part.beat();
    this.upkeep ??= this.keepUp().finally(() => {
      this.upkeep = undefined;
    });
    this.cancelBeat = this.deps.clock.after(this.heartbeatMs, () => this.start());
  }

  async close(): Promise<void> {
    this.cancelBeat?.();
    if (this.services) this.listUpdates.publish();
    await this.lease.close();
    await this.bus.close();
    await Promise.all([this.leaseConnection.destroy(), this.store.close()]);
  }

  route(caller: Caller, route: Route, params: object): Promise<unknown> {
    return this.router.route(caller, route, params);
  }

  visit<Value>(session: string, action: (room: Room) => Promise<Value>): Promise<Value> {
    return this.relays.visit(session, action);
  }

  countViewers({ id }: Session): number {
    return (this.relays.get(id)?.room.presence.summary.count ?? 0) + this.ownedSessions.countViewersElsewhere(id);
  }

  async hasDirectoryElsewhere(cwd: string): Promise<boolean> {
    return (await this.whoHas(cwd)) !== undefined;
  }

  retry<Value>(attempt: () => Promise<Value>, wanted: () => boolean): Promise<Value> {
    return this.router.retry(attempt, wanted);
  }

  async sessionLeaseOf(session: string): Promise<SessionLease> {
    const [lease] = await this.withLeases((leases) => leases.sessionLeases([session]));
    if (!lease) throw noSuchSession(session);
    return lease;
  }

  isAlive(node: string): Promise<boolean> {
    return this.withLeases((leases) => leases.isAlive(node));
  }

  send(node: string, message: ToNode): void {
    if (node === this.id) this.receive(message);
    else this.bus.publish(subjectOf("node", node), message);
  }

  async whoHas(cwd: string): Promise<string | undefined> {
    if (this.bus === NO_BUS || !this.id) return undefined;
    const search = newId();
    const found = new Promise<string>((resolve) => this.searches.set(search, resolve));
    this.bus.publish(EVERYONE, { type: "whoHas", search, cwd, from: this.id } satisfies ToEveryone);
    const answered = await settlesWithin(this.deps.clock, SEARCH_MS, found);
    this.searches.delete(search);
    return answered ? found : undefined;
  }

  private withLeases<Value>(use: (leases: Leases) => Promise<Value>): Promise<Value> {
    return patiently(
      () => this.id !== undefined,
      () => use(this.leases),
    );
  }

  private leaseChanged(): void {
    this.unsubscribe?.();
    this.unsubscribe = this.id
      ? this.bus.subscribe<ToNode>(subjectOf("node", this.id), (message) => this.receive(message))
      : undefined;
    if (!this.id) this.sessions.halt(unavailable("This node has lost its lease on the session."));
  }

  /** Failures are ignored. They mean that the database is unreachable, which the lease notices too. */
  private async keepUp(): Promise<void> {
    if (!this.id) return;
    const sessionLeasesOf = (sessions: string[]): Promise<SessionLease[]> =>
      this.withLeases((leases) => leases.sessionLeases(sessions));
    await Promise.allSettled([
      this.ownedSessions.adoptOrphans(),
      this.relays.check(sessionLeasesOf),
      this.services.workspaces.reload(),
      this.recheckTokens(),
    ]);
  }

  private async recheckTokens(): Promise<void> {
    const { tokens, accounts } = this.services;
    await Promise.allSettled([tokens.recheck(), accounts.recheck(), this.refreshToken?.()]);
  }

  private receive(message: ToNode): void {
    switch (message.type) {
      case "request":
        void this.router.serve(this.services, message);
        break;
      case "reply":
        this.router.receive(message);
        break;
      case "want": {
        const catchUp = this.ownedSessions.catchUp(message.session, message.from);
        if (catchUp) this.send(message.from, { type: "catchUp", session: message.session, ...catchUp });
        break;
      }
      case "catchUp":
        this.relays.get(message.session)?.catchUp(message);
        break;
      case "letGo":
        void this.sessions.unloadNow(message.session);
        break;
      case "happening":
        this.eventForwarder.receive(message);
        break;
      case "listening":
        this.eventForwarder.stillListening(message.listener);
        break;
      case "has":
        this.searches.get(message.search)?.(message.node);
        break;
    }
  }

  private async receiveBroadcast(message: ToEveryone): Promise<void> {
    if (message.type === "news") this.listUpdates.receive(message);
    else if (message.type === "revocation") await this.recheckTokens();
    else if ((await this.ownedSessions.hasDirectory(message.cwd)) && this.id && !this.sessions.closing) {
      this.send(message.from, { type: "has", search: message.search, node: this.id });
    }
  }
}
