/** The sessions that this node owns: how it takes them, publishes them and gives them up. */

import { lstat } from "node:fs/promises";
import { setTimeout as delay } from "node:timers/promises";
import { PierError } from "../../protocol/errors.ts";
import type { Cancel } from "../common/clock.ts";
import { OwnedElsewhere, type Session } from "../session/index.ts";
import type { Leases, SessionLease } from "../store/postgres/leases.ts";
import { subjectOf } from "./bus.ts";
import type { CatchUp, FromOwner, NodePresence } from "./messages.ts";
import { LONGEST_HEARTBEAT_MS, NO_DATABASE, type Node, unavailable } from "./node.ts";
import { Publisher } from "./publisher.ts";

const RELEASE_ATTEMPTS = 30;
const RELEASE_INTERVAL_MS = 100;

/** An orphan is a session that has work left and no owner. Once checked, it is skipped this long unless it changes. */
const REVISIT_MS = 60_000;

/** Viewers on another node count for this many heartbeats after that node last told of them. */
const WATCHED_FOR = 3;

/**
 * A session's frames go on the bus only for this long after a sign of a relay on another node. A relay asks to catch up
 * when it opens, and announces its presence at each heartbeat, which may be longer than this node's.
 */
const RELAYED_FOR_MS = WATCHED_FOR * LONGEST_HEARTBEAT_MS;

interface Held {
  epoch: number;
  publisher?: Publisher;
  /** When another node last said that it has viewers of the session. */
  watchedAt?: number;
  /** When there was last a sign of another node's relay. Opening counts, since a relay may be waiting for an owner. */
  relayedAt: number;
  /** What each other node last said of its viewers. */
  viewers: Map<string, { count: number; at: number }>;
  stopFollowingPresence?: Cancel;
}

export class OwnedSessions {
  private readonly owned = new Map<string, Held>();
  private readonly visited = new Map<string, number>();

  /** @param deliverLocally Passes a message to this node's own relay, since a node does not hear itself on the bus. */
  constructor(
    private readonly node: Node,
    private readonly leases: <Value>(use: (leases: Leases) => Promise<Value>) => Promise<Value>,
    private readonly deliverLocally: (session: string, message: FromOwner) => void,
  ) {}

  /** Takes the session even if no node has its directory, so that a command such as `setDirectory` can still run. */
  async acquire(session: string, insist: boolean): Promise<number> {
    while (true) {
      const lease = await this.node.sessionLeaseOf(session);
      const { id } = this.node;
      if (!id) throw unavailable(NO_DATABASE);
      if (lease.owner && lease.owner !== id) throw new OwnedElsewhere(lease.owner);
      const better = !insist && !(await this.hasDirectory(lease.cwd)) && (await this.node.whoHas(lease.cwd));
      if (better) throw new OwnedElsewhere(better);

      const epoch = await this.leases((leases) => leases.take(lease, id));
      if (epoch === undefined || this.node.id !== id) continue;
      this.owned.set(session, { epoch, relayedAt: 0, viewers: new Map() });
      return epoch;
    }
  }

  async checkUnowned(session: string): Promise<void> {
    const { owner } = await this.node.sessionLeaseOf(session);
    if (owner && owner !== this.node.id) throw new OwnedElsewhere(owner);
  }

  async requestRelease(session: string): Promise<void> {
    for (let attempt = 0; attempt < RELEASE_ATTEMPTS; attempt++) {
      const { owner } = await this.node.sessionLeaseOf(session);
      if (!owner || owner === this.node.id) return;
      this.node.send(owner, { type: "letGo", session });
      await delay(RELEASE_INTERVAL_MS);
    }
    throw new PierError("busy", "The session is in use on another node. Try again when it is idle.");
  }

  opened(session: Session): void {
    const { id, room } = session;
    const held = this.owned.get(id);
    if (!held) return;
    held.relayedAt = performance.now();
    held.publisher = new Publisher(room, (message) => {
      // A relay that misses frames learns of it from the count in the next `standing`, so that is always sent.
      const isWanted = message.type !== "frames" || performance.now() - held.relayedAt < RELAYED_FOR_MS;
      if (isWanted) this.node.bus.publish(subjectOf("session", id), message);
      this.deliverLocally(id, message);
    });
    held.stopFollowingPresence = this.node.bus.subscribe<NodePresence>(
      subjectOf("presence", id),
      ({ node, presence }) => {
        held.relayedAt = performance.now();
        if (presence.count > 0) held.watchedAt = performance.now();
        held.viewers.set(node, { count: presence.count, at: performance.now() });
      },
    );
    this.continueWork(session);
  }

  async release(session: string): Promise<void> {
    const held = this.owned.get(session);
    if (!held) return;
    this.owned.delete(session);
    held.publisher?.close();
    held.stopFollowingPresence?.();
    // If this fails, the lease is about to end.
    await this.leases((leases) => leases.release(session, held.epoch)).catch(() => {});
    if (!this.owned.has(session)) held.publisher?.released();
  }

  isWatchedElsewhere(session: string): boolean {
    const watchedAt = this.owned.get(session)?.watchedAt;
    return watchedAt !== undefined && performance.now() - watchedAt < WATCHED_FOR * this.node.heartbeatMs;
  }

  countViewersElsewhere(session: string): number {
    const since = performance.now() - WATCHED_FOR * this.node.heartbeatMs;
    const told = [...(this.owned.get(session)?.viewers.values() ?? [])].filter(({ at }) => at > since);
    return told.reduce((total, { count }) => total + count, 0);
  }

  /** @param asker The node whose relay is to catch up. */
  catchUp(session: string, asker: string): CatchUp | undefined {
    const held = this.owned.get(session);
    if (held && asker !== this.node.id) held.relayedAt = performance.now();
    return held?.publisher?.catchUp();
  }

  beat(): void {
    for (const [session, { publisher }] of this.owned) {
      publisher?.beat();
      // Without the bus, other nodes cannot send the session's commands here, so the session is released.
      if (!this.node.bus.connected) void this.node.sessions.unloadNow(session);
    }
  }

  /** Takes over the sessions of dead nodes, if this node has their directories. Loading a session recovers it. */
  async adoptOrphans(): Promise<void> {
    const { sessions, deps } = this.node;
    const { withinMs } = sessions.autoResume;
    const now = deps.clock.now();
    for (const [key, at] of this.visited) if (now - at > REVISIT_MS) this.visited.delete(key);

    const orphans = await this.leases((leases) =>
      leases.orphans(withinMs === undefined ? Number.MAX_SAFE_INTEGER : now - withinMs),
    );
    for (const orphan of orphans) {
      const key = `${orphan.id} ${orphan.aliveAt}`;
      if (sessions.closing || this.visited.has(key)) continue;
      this.visited.set(key, now);
      await this.adopt(orphan).catch((err: unknown) => {
        if (err instanceof PierError && err.code === "unavailable") this.visited.delete(key);
        else deps.log.warn({ session: orphan.id, err }, "could not take a session over");
      });
    }
  }

  hasDirectory(cwd: string): Promise<boolean> {
    const { directories } = this.node.deps;
    // A sandbox's clone is in one node's data directory.
    const found = directories.isInSandboxes(cwd) ? lstat(cwd) : directories.resolve(cwd);
    return found.then(Boolean, () => false);
  }

  private async adopt({ id, cwd }: SessionLease): Promise<void> {
    if (await this.hasDirectory(cwd)) await this.node.sessions.use(id, () => undefined);
  }

  /** Continues the work that the previous owner left, whatever the reason for loading the session here. */
  private continueWork({ id, state, lacksDirectory }: Session): void {
    const { sessions, deps } = this.node;
    deps.hooks.stateChanged(id, state);
    if (!state.interruption || lacksDirectory) return;
    if (!state.interruption.clean) return void sessions.autoResume.attempt(id);
    sessions
      .use(id, (session) => session.resumeUnattended(0))
      .catch((err: unknown) => deps.log.warn({ session: id, err }, "could not go on with a queue"));
  }
}
