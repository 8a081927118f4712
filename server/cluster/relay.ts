/** Keeps one node's copy of a session current: from its owner if it has one, and otherwise from the store. */

import { isDeepStrictEqual } from "node:util";
import type { Panel } from "../../protocol/dialogs.ts";
import { FrameReader } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Append } from "../../protocol/live.ts";
import type { ServerMessage } from "../../protocol/messages.ts";
import type { Presence } from "../../protocol/people.ts";
import { byteLength } from "../../protocol/text.ts";
import { type Cancel, settlesWithin } from "../session/environment.ts";
import type { Holding } from "../store/leases.ts";
import { subjectOf } from "./bus.ts";
import type { Attending, CatchUp, FromOwner } from "./messages.ts";
import type { Node } from "./node.ts";
import { Stand } from "./stand.ts";

/** In heartbeats. */
const SILENCE = 2.5;
const DIRECTORY_RECHECK = 5;

const NO_PANEL: Panel = { title: null, statuses: [], widgets: [] };

const OWNER_SILENT = "The node that runs this session is not answering, so this may be out of date.";

export class Relay {
  readonly stand: Stand;
  /** Commands that are under way. */
  visitors = 0;
  private gathered: ServerMessage[] = [];
  private cancelFlush: Cancel | undefined;
  private flushedAt = 0;
  private heardAt = Number.NEGATIVE_INFINITY;
  private wantedAt = Number.NEGATIVE_INFINITY;
  /** What the store said when it was last read in the owner's stead. */
  private read: string | undefined;
  /** How many of the owner's messages have come with none missing. */
  private count = 0;
  /** Set while this node lacks the directory: whether another has it, and when that was asked. */
  private elsewhere: { found: boolean; at: number } | undefined;
  private ownerSilent = false;
  private readonly firstSnapshot = Promise.withResolvers<void>();
  private readonly others = new Map<string, Attending & { at: number }>();
  private announced: Presence | undefined;
  private readonly subscriptions: Cancel[];

  constructor(
    private readonly node: Node,
    readonly session: string,
    emptied: () => void,
  ) {
    this.stand = new Stand(node.environment, session, (here) => this.widen(here), emptied);
    this.subscriptions = [
      node.bus.subscribe<FromOwner>(subjectOf("session", session), (message) => this.hear(message)),
      node.bus.subscribe<Attending>(subjectOf("presence", session), (message) => this.hearOf(message)),
    ];
  }

  /** Whether the store has to be asked who owns it. */
  get inDoubt(): boolean {
    return this.now - this.heardAt > SILENCE * this.node.heartbeatMs;
  }

  /** Resolves once there is something to show. */
  async open(): Promise<void> {
    const holding = await this.node.holdingOf(this.session);
    if (holding.owner) {
      this.want();
      if (await settlesWithin(this.node.environment.clock, this.node.heartbeatMs, this.firstSnapshot.promise)) return;
    }
    await this.check(holding);
  }

  hear(message: FromOwner): void {
    this.heardAt = message.type === "released" ? Number.NEGATIVE_INFINITY : this.now;
    this.ownerSilent = false;
    if (message.type === "frames") {
      // A new owner starts again at one, with everything that a new viewer gets.
      if (message.count === 1 || message.count === this.count + 1) this.count = message.count;
      this.gather(message.frames);
    } else if (message.type === "standing") {
      this.flush();
      const missed = this.read !== undefined || message.count !== this.count;
      if (missed || !isDeepStrictEqual(message.standing, this.stand.standing)) this.want();
    }
  }

  catchUp({ frames, count }: CatchUp): void {
    this.count = count;
    this.read = undefined;
    this.wantedAt = Number.NEGATIVE_INFINITY;
    this.hear({ type: "frames", frames, count });
    this.flush();
  }

  /** For a session whose owner has not been heard from. Undefined says that it no longer exists. */
  async check(holding: Holding | undefined): Promise<void> {
    if (!holding) return this.stand.announceDeletion();
    if (holding.owner) this.want();
    const stamp = JSON.stringify(holding);
    if (stamp !== this.read || (await this.directoryCameOrWent(holding))) await this.readStore(stamp, holding);
    this.ownerSilent = holding.owner !== null && this.inDoubt;
    this.showTrouble();
  }

  beat(): void {
    for (const [node, { at }] of this.others) {
      if (this.now - at > SILENCE * this.node.heartbeatMs && this.others.delete(node))
        this.stand.attendance.bulletin.changed();
    }
    this.announce(this.stand.attendance.presence);
    this.showTrouble();
  }

  close(): void {
    this.cancelFlush?.();
    this.announce(this.stand.attendance.presence);
    for (const cancel of this.subscriptions) cancel();
  }

  private get now(): number {
    return performance.now();
  }

  private showTrouble(): void {
    this.stand.setTrouble(this.node.problem ?? (this.ownerSilent ? OWNER_SILENT : null));
  }

  /** The owner sends progress as it comes. It is gathered here, where the size of the audience is known. */
  private gather(frames: Uint8Array): void {
    for (const message of new FrameReader().read(frames) as Iterable<ServerMessage>) {
      const last = this.gathered.at(-1);
      if (last?.type === "append" && message.type === "append" && continues(last, message)) last.text += message.text;
      else this.gathered.push(message);
    }
    const { sessions, environment } = this.node;
    const wait =
      this.flushedAt +
      sessions.pacer.windowFor(`relay ${this.session}`, this.stand.size, environment.clock.now()) -
      this.now;
    if (wait <= 0) this.flush();
    else this.cancelFlush ??= environment.clock.after(wait, () => this.flush());
  }

  private flush(): void {
    this.cancelFlush?.();
    this.cancelFlush = undefined;
    if (this.gathered.length === 0) return;
    this.flushedAt = this.now;
    if (!this.stand.apply(this.gathered.splice(0))) this.want();
    if (this.stand.snapshot) this.firstSnapshot.resolve();
    this.showTrouble();
  }

  private want(): void {
    const { node, session } = this;
    if (this.now - this.wantedAt < node.heartbeatMs / 2) return;
    this.wantedAt = this.now;
    const ask = (owner: string | null): void => {
      if (owner && node.id) node.send(owner, { type: "want", session, from: node.id });
    };
    // A failure is made up for at the next heartbeat.
    node.holdingOf(session).then(
      ({ owner }) => ask(owner),
      () => {},
    );
  }

  private async directoryCameOrWent({ owner, cwd }: Holding): Promise<boolean> {
    const { elsewhere, node } = this;
    if (owner || !elsewhere || this.now - elsewhere.at < DIRECTORY_RECHECK * node.heartbeatMs) return false;
    elsewhere.at = this.now;
    return elsewhere.found !== ((await node.whoHas(cwd)) !== undefined);
  }

  private async readStore(stamp: string, { owner, cwd }: Holding): Promise<void> {
    const { gallery, ledger } = await this.node.sessions.stored(this.session);
    const { snapshot, items } = gallery.broadcaster.read();
    const found = async (): Promise<boolean> => owner !== null || (await this.node.whoHas(cwd)) !== undefined;
    this.elsewhere = snapshot.problemCode === "bad_directory" ? { found: await found(), at: this.now } : undefined;
    if (this.elsewhere?.found) Object.assign(snapshot, { problem: null, problemCode: null });
    const { run, paused } = ledger.state;
    // Nobody has found the run dead.
    if (owner && run) Object.assign(snapshot, { run: run.id, phase: "running", paused });
    this.flush();
    if (!this.inDoubt && this.stand.snapshot) return;

    this.read = stamp;
    // With no owner there is no agent, and so no extension.
    if (!owner && this.stand.snapshot) this.stand.apply([{ type: "panel", session: this.session, panel: NO_PANEL }]);
    this.stand.apply([
      {
        type: "snapshot",
        snapshot: { ...snapshot, revision: Math.max(snapshot.revision, this.stand.revision) },
        items,
      },
    ]);
  }

  private hearOf(attending: Attending): void {
    const before = this.others.get(attending.node);
    if (attending.presence.count === 0) this.others.delete(attending.node);
    else this.others.set(attending.node, { ...attending, at: this.now });
    if (!before && attending.presence.count > 0) this.announce(this.stand.attendance.presence);
    if (!isDeepStrictEqual(before?.presence, attending.presence)) this.stand.attendance.bulletin.changed();
  }

  /** Called whenever presence is sent, which is already paced. */
  private widen(here: Presence): Presence {
    if (!isDeepStrictEqual(here, this.announced)) this.announce(here);
    const all = [here, ...[...this.others.values()].map(({ presence }) => presence)];
    return {
      count: all.reduce((total, { count }) => total + count, 0),
      people: all.flatMap(({ people }) => people).slice(0, LIMITS.namedPeople),
      typing: all.flatMap(({ typing }) => typing).slice(0, LIMITS.namedPeople),
    };
  }

  private announce(presence: Presence): void {
    this.announced = presence;
    const { id, bus } = this.node;
    if (id) bus.publish(subjectOf("presence", this.session), { node: id, presence } satisfies Attending);
  }
}

function continues(earlier: Append, later: Append): boolean {
  const sameBlock = earlier.revision === later.revision && earlier.item === later.item && earlier.block === later.block;
  return sameBlock && later.offset === earlier.offset + byteLength(earlier.text);
}
