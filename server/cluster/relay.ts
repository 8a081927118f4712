/** Keeps one node's copy of a session current: from the session's owner if there is one, or else from the store. */

import { isDeepStrictEqual } from "node:util";
import { Coalescer } from "../../local/coalescer.ts";
import { isSameBlock } from "../../protocol/compact.ts";
import { FrameReader } from "../../protocol/frames.ts";
import type { Append } from "../../protocol/live.ts";
import type { ServerMessage } from "../../protocol/messages.ts";
import type { Presence } from "../../protocol/people.ts";
import { byteLength } from "../../protocol/text.ts";
import { type Cancel, settlesWithin } from "../common/clock.ts";
import type { OwnerLimits } from "../common/owner-limits.ts";
import { mergePresence, Room, spacingMs } from "../session/index.ts";
import type { SessionLease } from "../store/postgres/leases.ts";
import { subjectOf } from "./bus.ts";
import type { CatchUp, FromOwner, NodePresence } from "./messages.ts";
import type { Node } from "./node.ts";
import { SessionCopy } from "./session-copy.ts";

/** In heartbeats. */
const SILENCE = 2.5;
const DIRECTORY_RECHECK = 5;

const OWNER_SILENT = "The node that runs this session is not answering, so this may be out of date.";

export class Relay {
  readonly room: Room;
  readonly copy: SessionCopy;
  /** How many commands are using this relay now. */
  visitors = 0;
  private gathered: ServerMessage[] = [];
  private readonly forwarding: Coalescer;
  private heardAt = Number.NEGATIVE_INFINITY;
  private requestedAt = Number.NEGATIVE_INFINITY;
  /** The session's lease, as JSON, when the copy was last read from the store instead of from the owner. */
  private read: string | undefined;
  /** The limits of the session's account, and their version, at that reading. The snapshot depends on them too. */
  private limits: { live: OwnerLimits; version: string } | undefined;
  /** How many of the owner's messages have come with none missing. */
  private count = 0;
  /** Set while this node lacks the session's directory: whether another node has it, and when the nodes were asked. */
  private elsewhere: { found: boolean; at: number } | undefined;
  private ownerSilent = false;
  private readonly firstSnapshot = Promise.withResolvers<void>();
  private readonly others = new Map<string, NodePresence & { at: number }>();
  private announced: Presence | undefined;
  private readonly subscriptions: Cancel[];

  constructor(
    private readonly node: Node,
    readonly session: string,
    emptied: () => void,
  ) {
    const { clock, meter } = node.deps;
    this.copy = new SessionCopy(session, meter);
    this.room = new Room(clock, session, this.copy, { addOtherNodes: (here) => this.addOtherNodes(here), emptied });
    this.forwarding = new Coalescer(clock, () => this.forward());
    this.subscriptions = [
      node.bus.subscribe<FromOwner>(subjectOf("session", session), (message) => this.receive(message)),
      node.bus.subscribe<NodePresence>(subjectOf("presence", session), (message) => this.receivePresence(message)),
    ];
  }

  /** Whether the owner has been silent for so long that the store must be asked who owns the session. */
  get inDoubt(): boolean {
    return this.now - this.heardAt > SILENCE * this.node.heartbeatMs;
  }

  /** Resolves once there is something to show. */
  async open(): Promise<void> {
    const lease = await this.node.sessionLeaseOf(this.session);
    if (lease.owner) {
      this.requestCatchUp();
      if (await settlesWithin(this.node.deps.clock, this.node.heartbeatMs, this.firstSnapshot.promise)) return;
    }
    await this.check(lease);
  }

  receive(message: FromOwner): void {
    this.heardAt = message.type === "released" ? Number.NEGATIVE_INFINITY : this.now;
    this.ownerSilent = false;
    if (message.type === "frames") {
      // A new owner counts from 1 again, and its first message holds everything that a new viewer gets.
      if (message.count === 1 || message.count === this.count + 1) this.count = message.count;
      this.gather(message.frames, message.gatheredMs);
    } else if (message.type === "standing") {
      this.forwarding.flush();
      const missed = this.read !== undefined || message.count !== this.count;
      if (missed || !isDeepStrictEqual(message.standing, this.room.standing)) this.requestCatchUp();
    }
  }

  catchUp({ frames, count }: CatchUp): void {
    this.count = count;
    this.read = undefined;
    this.requestedAt = Number.NEGATIVE_INFINITY;
    this.receive({ type: "frames", frames, count });
    this.forwarding.flush();
  }

  /** Called when the session's owner has not been heard from. `lease` is undefined if the session no longer exists. */
  async check(lease: SessionLease | undefined): Promise<void> {
    if (!lease) return this.room.announceDeletion();
    if (lease.owner) this.requestCatchUp();
    const stamp = JSON.stringify(lease);
    const isOutdated = stamp !== this.read || this.limits?.version !== this.limits?.live.version;
    if (isOutdated || (await this.directoryCameOrWent(lease))) await this.readStore(stamp, lease);
    this.ownerSilent = lease.owner !== null && this.inDoubt;
    this.showClusterProblem();
  }

  beat(): void {
    for (const [node, { at }] of this.others) {
      if (this.now - at > SILENCE * this.node.heartbeatMs && this.others.delete(node))
        this.room.presence.updates.changed();
    }
    this.announce(this.room.presence.summary);
    this.showClusterProblem();
  }

  close(): void {
    this.forwarding.cancel();
    this.announce(this.room.presence.summary);
    for (const cancel of this.subscriptions) cancel();
  }

  private get now(): number {
    return performance.now();
  }

  private showClusterProblem(): void {
    this.copy.setClusterProblem(this.node.problem ?? (this.ownerSilent ? OWNER_SILENT : null));
  }

  /** Only the relay knows how many viewers it has, so it may need to gather progress for longer than the owner does. */
  private gather(frames: Uint8Array, gatheredMs = 0): void {
    for (const message of new FrameReader().read(frames) as Iterable<ServerMessage>) {
      const last = this.gathered.at(-1);
      if (last?.type === "append" && message.type === "append" && continues(last, message)) last.text += message.text;
      else this.gathered.push(message);
    }
    const { sessions, deps } = this.node;
    const windowMs = sessions.pacer.windowFor(`relay ${this.session}`, this.room.size, deps.clock.now());
    this.forwarding.throttle(spacingMs(windowMs, gatheredMs >= windowMs));
  }

  private forward(): void {
    const messages = this.gathered.splice(0);
    for (const message of messages) {
      if (message.type === "moved") this.room.announceMove(message.to);
      if (message.type === "deleted") this.room.announceDeletion();
    }
    if (!this.copy.apply(messages)) this.requestCatchUp();
    if (this.copy.hasSnapshot) this.firstSnapshot.resolve();
    this.showClusterProblem();
  }

  private requestCatchUp(): void {
    const { node, session } = this;
    if (this.now - this.requestedAt < node.heartbeatMs / 2) return;
    this.requestedAt = this.now;
    const ask = (owner: string | null): void => {
      if (owner && node.id) node.send(owner, { type: "want", session, from: node.id });
    };
    // If this fails, the next heartbeat asks again.
    node.sessionLeaseOf(session).then(
      ({ owner }) => ask(owner),
      () => {},
    );
  }

  private async directoryCameOrWent({ owner, cwd }: SessionLease): Promise<boolean> {
    const { elsewhere, node } = this;
    if (owner || !elsewhere || this.now - elsewhere.at < DIRECTORY_RECHECK * node.heartbeatMs) return false;
    elsewhere.at = this.now;
    return elsewhere.found !== ((await node.whoHas(cwd)) !== undefined);
  }

  private async readStore(stamp: string, { owner, cwd }: SessionLease): Promise<void> {
    const stored = await this.node.sessions.readOnlyCopy(this.session);
    const { snapshot, items } = stored.read();
    this.limits = stored.limits && { live: stored.limits, version: stored.limits.version };
    const found = async (): Promise<boolean> => owner !== null || (await this.node.whoHas(cwd)) !== undefined;
    this.elsewhere = snapshot.problemCode === "bad_directory" ? { found: await found(), at: this.now } : undefined;
    if (this.elsewhere?.found) Object.assign(snapshot, { problem: null, problemCode: null });
    const { run, paused } = stored.state;
    // The session still has an owner, so its run is shown as running, not as interrupted.
    if (owner && run) Object.assign(snapshot, { run: run.id, phase: "running", paused });
    this.forwarding.flush();
    if (!this.inDoubt && this.copy.hasSnapshot) return;

    this.read = stamp;
    if (!owner) this.copy.apply([{ type: "panel", session: this.session, panel: stored.panel }]);
    this.copy.apply([
      {
        type: "snapshot",
        snapshot: { ...snapshot, revision: Math.max(snapshot.revision, this.room.revision) },
        items,
      },
    ]);
  }

  private receivePresence(remote: NodePresence): void {
    const before = this.others.get(remote.node);
    if (remote.presence.count === 0) this.others.delete(remote.node);
    else this.others.set(remote.node, { ...remote, at: this.now });
    if (!before && remote.presence.count > 0) this.announce(this.room.presence.summary);
    if (!isDeepStrictEqual(before?.presence, remote.presence)) this.room.presence.updates.changed();
  }

  /** Called whenever presence is sent to viewers. That is already throttled, so announcing here needs no throttle. */
  private addOtherNodes(here: Presence): Presence {
    if (!isDeepStrictEqual(here, this.announced)) this.announce(here);
    return mergePresence([here, ...[...this.others.values()].map(({ presence }) => presence)]);
  }

  /** The owner publishes frames only while it hears this, so a node that has lost its lease announces too. */
  private announce(presence: Presence): void {
    this.announced = presence;
    const { name, bus } = this.node;
    bus.publish(subjectOf("presence", this.session), { node: name, presence } satisfies NodePresence);
  }
}

function continues(earlier: Append, later: Append): boolean {
  return isSameBlock(earlier, later) && later.offset === earlier.offset + byteLength(earlier.text);
}
