/** One node of a cluster. A server on PostgreSQL with no NATS is a cluster of one. */

import { newToken, type OwnerToken } from "../access/keyring.ts";
import type { DataDir } from "../data-dir.ts";
import type { Services } from "../gateway/caller.ts";
import type { ClusterSettings } from "../options.ts";
import { type Cancel, type Environment, newId, settlesWithin } from "../session/environment.ts";
import type { Visit } from "../session/gallery.ts";
import { noSuchSession } from "../session/session.ts";
import type { Sessions } from "../session/sessions.ts";
import type { Tenancy } from "../session/tenancy.ts";
import { type Holding, Leases } from "../store/leases.ts";
import { connectPostgres, type Database, migratePostgres, patiently, postgresStore } from "../store/postgres.ts";
import type { Store } from "../store/store.ts";
import { type Bus, EVERYONE, NO_BUS, subjectOf } from "./bus.ts";
import { Holdings } from "./holdings.ts";
import { Membership } from "./membership.ts";
import type { ToEveryone, ToNode } from "./messages.ts";
import { News } from "./news.ts";
import { NO_DATABASE, NO_NATS, type Node, unavailable } from "./node.ts";
import { Relays } from "./relays.ts";
import { Router } from "./router.ts";
import { Taps } from "./taps.ts";

const HEARTBEATS_PER_LEASE = 10;
const LONGEST_HEARTBEAT_MS = 1000;
const SEARCH_MS = 500;
const SHORTEST_QUERY_TIMEOUT_MS = 5000;

export const TOKEN_SETTING = "owner token";

export class Cluster implements Node {
  readonly store: Store;
  readonly heartbeatMs: number;
  readonly router: Router;
  readonly tenancy: Tenancy;
  readonly visit: Visit = (session, action) => this.relays.visit(session, action);
  bus: Bus = NO_BUS;
  /** Set by `join`. */
  private services!: Services;
  private readonly leases: Leases;
  /** The lease has a connection of its own, so that no amount of other work can hold a renewal up. */
  private readonly leaseConnection: Database;
  private readonly membership: Membership;
  private readonly relays = new Relays(this);
  private readonly taps = new Taps(this);
  private readonly news = new News(this);
  private readonly holdings: Holdings;
  private readonly searches = new Map<string, (node: string) => void>();
  private refreshToken: (() => Promise<void>) | undefined;
  private unsubscribe: Cancel | undefined;
  private cancelBeat: Cancel | undefined;
  private upkeep: Promise<void> | undefined;

  private constructor(
    private readonly settings: ClusterSettings,
    tools: Pick<Environment, "clock" | "log">,
  ) {
    const { database, leaseMs, nats } = settings;
    const db = connectPostgres(database, Math.max(leaseMs, SHORTEST_QUERY_TIMEOUT_MS));
    this.heartbeatMs = Math.min(leaseMs / HEARTBEATS_PER_LEASE, LONGEST_HEARTBEAT_MS);
    this.store = postgresStore(db, () => this.id !== undefined);
    this.leases = new Leases(db);
    this.leaseConnection = connectPostgres(database, leaseMs / 2, 1);
    this.membership = new Membership(
      new Leases(this.leaseConnection),
      { leaseMs, heartbeatMs: this.heartbeatMs },
      tools,
      () => this.leaseChanged(),
    );
    this.router = new Router(this, this.taps, nats === undefined ? leaseMs + this.heartbeatMs : undefined);
    const holdings = new Holdings(
      this,
      (use) => this.withLeases(use),
      (session, message) => this.relays.get(session)?.hear(message),
    );
    this.holdings = holdings;
    this.tenancy = {
      acquire: (session, insist) => holdings.acquire(session, insist),
      vacate: (session) => holdings.vacate(session),
      checkUnowned: (session) => holdings.checkUnowned(session),
      opened: (session) => holdings.opened(session),
      release: (session) => holdings.release(session),
      changed: (session) => this.news.add(session),
      isWaiting: (session) => this.news.isWaiting(session),
    };
  }

  static async open(settings: ClusterSettings, tools: Pick<Environment, "clock" | "log">): Promise<Cluster> {
    await migratePostgres(settings.database);
    return new Cluster(settings, tools);
  }

  get id(): string | undefined {
    return this.membership.id;
  }

  get sessions(): Sessions {
    return this.services.sessions;
  }

  get environment(): Environment {
    return this.sessions.environment;
  }

  get problem(): string | null {
    if (!this.membership.inTouch) return NO_DATABASE;
    return this.bus.connected ? null : NO_NATS;
  }

  /** The nodes share one. Each keeps a copy in its data directory, for the terminal commands. */
  async ownerToken(dataDir: DataDir | undefined): Promise<OwnerToken> {
    const read = (): Promise<string> => this.withLeases((leases) => leases.setting(TOKEN_SETTING, newToken()));
    const keep = (token: string): string => dataDir?.newOwnerToken(token) ?? token;
    this.refreshToken = async () => {
      const { keyring } = this.services;
      const { value } = keyring.ownerToken;
      const shared = await read();
      // A rotation here, during the read, is the newer word.
      if (shared !== value && value === keyring.ownerToken.value) keyring.adopt(keep(shared));
    };
    const replace = async (): Promise<string> => {
      const token = newToken();
      await this.withLeases((leases) => leases.changeSetting(TOKEN_SETTING, token));
      return keep(token);
    };
    return { value: keep(await read()), replace };
  }

  async join(services: Services): Promise<void> {
    this.services = services;
    const { nats } = this.settings;
    if (nats !== undefined) {
      const { connectNats } = await import("./nats.ts");
      this.bus = await connectNats(
        nats,
        await this.leases.setting("cluster", newId()),
        2 * this.heartbeatMs,
        this.environment.log,
      );
    }
    this.bus.subscribe<ToEveryone>(EVERYONE, (message) => void this.hearEveryone(message));
    services.keyring.onRevocation = () => this.bus.publish(EVERYONE, { type: "revocation" } satisfies ToEveryone);
    await this.membership.start();
  }

  /** From now on it takes over the sessions of nodes that die. */
  start(): void {
    this.holdings.beat();
    for (const part of [this.relays, this.taps, this.router, this.news]) part.beat();
    this.upkeep ??= this.keepUp().finally(() => {
      this.upkeep = undefined;
    });
    this.cancelBeat = this.environment.clock.after(this.heartbeatMs, () => this.start());
  }

  async close(): Promise<void> {
    this.cancelBeat?.();
    if (this.services) this.news.tell();
    await this.membership.close();
    await this.bus.close();
    await Promise.all([this.leaseConnection.destroy(), this.store.close()]);
  }

  async holdingOf(session: string): Promise<Holding> {
    const [holding] = await this.withLeases((leases) => leases.holdings([session]));
    if (!holding) throw noSuchSession(session);
    return holding;
  }

  isAlive(node: string): Promise<boolean> {
    return this.withLeases((leases) => leases.isAlive(node));
  }

  send(node: string, message: ToNode): void {
    if (node === this.id) this.hear(message);
    else this.bus.publish(subjectOf("node", node), message);
  }

  async whoHas(cwd: string): Promise<string | undefined> {
    if (this.bus === NO_BUS || !this.id) return undefined;
    const search = newId();
    const found = new Promise<string>((resolve) => this.searches.set(search, resolve));
    this.bus.publish(EVERYONE, { type: "whoHas", search, cwd, from: this.id } satisfies ToEveryone);
    const answered = await settlesWithin(this.environment.clock, SEARCH_MS, found);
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
      ? this.bus.subscribe<ToNode>(subjectOf("node", this.id), (message) => this.hear(message))
      : undefined;
    if (!this.id) this.sessions.evict(unavailable("This node has lost its lease on the session."));
  }

  /** A failure means that the database is away, which the lease notices too. */
  private async keepUp(): Promise<void> {
    if (!this.id) return;
    const holdingsOf = (sessions: string[]): Promise<Holding[]> =>
      this.withLeases((leases) => leases.holdings(sessions));
    await Promise.allSettled([this.holdings.adoptOrphans(), this.relays.check(holdingsOf), this.recheckTokens()]);
  }

  private async recheckTokens(): Promise<void> {
    await Promise.allSettled([this.services.keyring.recheck(), this.refreshToken?.()]);
  }

  private hear(message: ToNode): void {
    switch (message.type) {
      case "request":
        void this.router.serve(this.services, message);
        break;
      case "reply":
        this.router.hear(message);
        break;
      case "want": {
        const catchUp = this.holdings.catchUp(message.session);
        if (catchUp) this.send(message.from, { type: "catchUp", session: message.session, ...catchUp });
        break;
      }
      case "catchUp":
        this.relays.get(message.session)?.catchUp(message);
        break;
      case "letGo":
        void this.sessions.letGo(message.session);
        break;
      case "happening":
        this.taps.hear(message);
        break;
      case "listening":
        this.taps.stillListening(message.listener);
        break;
      case "has":
        this.searches.get(message.search)?.(message.node);
        break;
    }
  }

  private async hearEveryone(message: ToEveryone): Promise<void> {
    if (message.type === "news") this.news.hear(message);
    else if (message.type === "revocation") await this.recheckTokens();
    else if ((await this.holdings.hasDirectory(message.cwd)) && this.id && !this.sessions.closing) {
      this.send(message.from, { type: "has", search: message.search, node: this.id });
    }
  }
}
