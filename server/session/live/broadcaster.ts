/**
 * Decides what a session's viewers are sent, and when.
 *
 * A new viewer is sent the state that was last published, never a newer state. So it has exactly what the other viewers
 * have, and the next broadcast fits them all.
 */

import { Coalescer } from "../../../local/coalescer.ts";
import type { Dialog } from "../../../protocol/dialogs.ts";
import { positionOf } from "../../../protocol/draw.ts";
import { encodeFrame, joinFrames } from "../../../protocol/frames.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { LiveItem } from "../../../protocol/live.ts";
import type { ServerMessage, Standing } from "../../../protocol/messages.ts";
import type { Snapshot } from "../../../protocol/snapshot.ts";
import type { Clock } from "../../common/clock.ts";
import { Fanout, type Recipient, SoleAppend } from "./fanout.ts";
import type { Live } from "./live-items.ts";
import { Pacer, spacingMs } from "./pacer.ts";
import type { RecentItems } from "./recent-items.ts";
import type { RoomSource } from "./room.ts";

/** A snapshot repeats the live text, the dialogs and the queue. It waits 1 ms for each this many bytes of them. */
const SNAPSHOT_BYTES_PER_MS = 100;
/** The longest that a snapshot waits because of its size. */
const MAX_SNAPSHOT_SPACING_MS = 1000;
const KEPT_FRAMES = 3;

/** A session at one moment. */
export interface SnapshotParts {
  state: Omit<Snapshot, "revision" | "live">;
  page: RecentItems;
  live: Live[];
}

export class Broadcaster implements RoomSource {
  /** The gathering time that the pacer last chose. */
  windowMs = 0;
  /** A viewer's `Place` is the id of the head that it was last sent. */
  private readonly viewers = new Fanout<Recipient, string | null>(
    (head) => this.snapshotFrame(head),
    () => this.resynced?.(),
  );
  private lastPublished: SnapshotParts | undefined;
  /**
   * The published snapshot as encoded frames, keyed by how many items each frame carries. When many viewers join at
   * once, they need the same few frames.
   */
  private readonly frames = new Map<number, Uint8Array>();
  private readonly snapshots: Coalescer;
  private readonly progress: Coalescer;

  constructor(
    private readonly clock: Clock,
    private readonly snapshotParts: () => SnapshotParts,
    private revision: number,
    private readonly pacer = new Pacer(),
    private readonly resynced?: () => void,
  ) {
    this.snapshots = new Coalescer(clock, () => this.publish());
    this.progress = new Coalescer(clock, () => this.sendProgress());
  }

  private get watched(): boolean {
    return this.viewers.size > 0;
  }

  /** The revision that shows everything that has happened so far. */
  get currentRevision(): number {
    return this.revision + (this.snapshots.pending ? 1 : 0);
  }

  get standing(): Standing {
    return { session: this.published.state.session, revision: this.revision, position: positionOf(this.sentLive()) };
  }

  attach(viewer: Recipient, knownHead: string | null): void {
    this.viewers.admit(viewer, knownHead);
  }

  detach(viewer: Recipient): void {
    this.viewers.remove(viewer);
  }

  changed(): void {
    // The wait shrinks when the snapshot does, so the snapshot that ends a long reply is not delayed by its length.
    this.snapshots.schedule(this.snapshots.remaining(this.snapshotSpacing()));
  }

  progressed(gathered = false): void {
    if (this.progress.pending) return;
    this.windowMs = this.pacer.windowFor(this.published.state.session, this.viewers.size, this.clock.now());
    this.progress.throttle(spacingMs(this.windowMs, gathered));
  }

  /** Sends the pending snapshot, if there is one, and cancels the timers. */
  finish(): void {
    this.snapshots.flush();
    this.progress.cancel();
  }

  /** The first snapshot is built on demand, since the session's other parts do not exist yet in the constructor. */
  private get published(): SnapshotParts {
    this.lastPublished ??= this.snapshotParts();
    return this.lastPublished;
  }

  private publish(): void {
    const previousHead = this.published.page.head;
    this.lastPublished = this.snapshotParts();
    this.revision++;
    this.frames.clear();
    // The snapshot includes the progress that was gathered, so that progress now counts as sent.
    for (const item of this.published.live) item.flush();
    if (this.watched) this.viewers.broadcast(this.snapshotFrame(previousHead), previousHead);
  }

  /** Returns whether there was any progress to send. */
  private sendProgress(): boolean {
    // A live item that no snapshot has shown yet keeps gathering progress until a snapshot does.
    const deltas = this.published.live.flatMap((item) => item.flush());
    if (deltas.length === 0) return false;
    this.frames.clear();
    if (!this.watched) return true;

    const target = { session: this.published.state.session, revision: this.revision };
    const messages = deltas.map((delta): ServerMessage => ({ ...delta, ...target }));
    this.viewers.broadcast(joinFrames(messages.map(encodeFrame)), this.published.page.head, SoleAppend.among(messages));
    return true;
  }

  private snapshotFrame(knownHead: string | null): Uint8Array {
    const { state, page } = this.published;
    const items = page.after(knownHead);
    const known = this.frames.get(items.length);
    if (known) return known;

    const snapshot = { ...state, revision: this.revision, live: this.sentLive() };
    const frame = encodeFrame({ type: "snapshot", snapshot, items } satisfies ServerMessage);
    if (this.frames.size >= KEPT_FRAMES) this.frames.clear();
    this.frames.set(items.length, frame);
    return frame;
  }

  private sentLive(): LiveItem[] {
    return this.published.live.map((item) => item.sent());
  }

  private snapshotSpacing(): number {
    const { state, live } = this.snapshotParts();
    const parts = [...live.map((item) => item.weight), ...state.dialogs.map(weightOf)];
    const weight = parts.reduce((total, part) => total + part, state.queue.length * LIMITS.previewBytes);
    return Math.min(weight / SNAPSHOT_BYTES_PER_MS, MAX_SNAPSHOT_SPACING_MS);
  }
}

function weightOf({ title, text, options = [] }: Dialog): number {
  return options.reduce((total, option) => total + option.length, title.length + text.length);
}
