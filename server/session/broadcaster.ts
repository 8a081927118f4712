/**
 * Decides what a session's viewers are sent, and when.
 *
 * A newcomer is given what has been published, never what is newer. So it stands exactly where the others do, and
 * the next broadcast fits everyone.
 */

import type { Dialog } from "../../protocol/dialogs.ts";
import { positionOf } from "../../protocol/draw.ts";
import { encodeFrame } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { LiveItem } from "../../protocol/live.ts";
import type { ServerMessage, SnapshotMessage, Standing } from "../../protocol/messages.ts";
import type { Snapshot } from "../../protocol/snapshot.ts";
import { joinBytes } from "../../protocol/text.ts";
import { Audience, type Viewer } from "./audience.ts";
import type { Cancel, Clock } from "./environment.ts";
import type { Live } from "./live.ts";
import { Pacer } from "./pacer.ts";
import type { Page } from "./page.ts";

/** Snapshots wait until the state that they repeat has been paid for at this rate... */
const SNAPSHOT_BYTES_PER_MS = 100;
/** ...but no longer than this. */
const MAX_SNAPSHOT_SPACING_MS = 1000;
const KEPT_FRAMES = 3;

/** A session at one moment. */
export interface Scene {
  state: Omit<Snapshot, "revision" | "live">;
  page: Page;
  live: Live[];
}

export class Broadcaster {
  /** A viewer's place is the head that it has. */
  private readonly viewers = new Audience<Viewer, string | null>(
    (head) => this.snapshotFrame(head),
    () => this.resynced?.(),
  );
  private published: Scene;
  /** What has been published, by the number of items that go with it. A crowd that joins asks for the same few. */
  private readonly frames = new Map<number, Uint8Array>();
  private lastSnapshotAt = Number.NEGATIVE_INFINITY;
  private lastProgressAt = Number.NEGATIVE_INFINITY;
  private snapshotDueAt = 0;
  private cancelSnapshot: Cancel | undefined;
  private cancelProgress: Cancel | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly scene: () => Scene,
    private revision: number,
    private readonly pacer = new Pacer(),
    private readonly resynced?: () => void,
  ) {
    this.published = scene();
  }

  get watched(): boolean {
    return this.viewers.size > 0;
  }

  /** The revision that shows everything that has happened so far. */
  get currentRevision(): number {
    return this.revision + (this.cancelSnapshot ? 1 : 0);
  }

  get standing(): Standing {
    return { session: this.published.state.session, revision: this.revision, position: positionOf(this.sentLive()) };
  }

  /** The session as it is now, for somebody who asks once. */
  read(): Omit<SnapshotMessage, "type"> {
    const { state, page, live } = this.scene();
    const snapshot = { ...state, revision: this.currentRevision, live: live.map((item) => item.sent()) };
    return { snapshot, items: page.after(null) };
  }

  attach(viewer: Viewer, knownHead: string | null): void {
    this.viewers.admit(viewer, knownHead);
  }

  detach(viewer: Viewer): void {
    this.viewers.remove(viewer);
  }

  changed(): void {
    // A snapshot is brought forward when it gets lighter, so the end of a long reply is not held up by its length.
    const wait = this.remaining(this.lastSnapshotAt, this.snapshotSpacing());
    const dueAt = this.clock.now() + wait;
    if (this.cancelSnapshot && dueAt >= this.snapshotDueAt) return;
    this.snapshotDueAt = dueAt;
    this.cancelSnapshot?.();
    this.cancelSnapshot = this.clock.after(wait, () => this.publish());
  }

  progressed(): void {
    if (this.cancelProgress) return;
    const window = this.pacer.windowFor(this.published.state.session, this.viewers.size, this.clock.now());
    const wait = this.remaining(this.lastProgressAt, window);
    if (wait === 0) this.flushProgress();
    else this.cancelProgress = this.clock.after(wait, () => this.flushProgress());
  }

  /** Sends what is still owed and leaves no timer behind. */
  finish(): void {
    if (this.cancelSnapshot) this.publish();
    this.cancelProgress?.();
  }

  private publish(): void {
    this.cancelSnapshot?.();
    this.cancelSnapshot = undefined;
    this.lastSnapshotAt = this.clock.now();

    const previousHead = this.published.page.head;
    this.published = this.scene();
    this.revision++;
    this.frames.clear();
    // The snapshot absorbs what was gathered.
    for (const item of this.published.live) item.flush();
    if (this.watched) this.viewers.broadcast(this.snapshotFrame(previousHead), previousHead);
  }

  private flushProgress(): void {
    this.cancelProgress = undefined;
    // An item that is not published yet keeps gathering until its snapshot.
    const strokes = this.published.live.flatMap((item) => item.flush());
    if (strokes.length === 0) return;
    this.frames.clear();
    this.lastProgressAt = this.clock.now();
    if (!this.watched) return;

    const target = { session: this.published.state.session, revision: this.revision };
    const frames = strokes.map((stroke) => encodeFrame({ ...stroke, ...target } satisfies ServerMessage));
    this.viewers.broadcast(joinBytes(frames), this.published.page.head);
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
    const { state, live } = this.scene();
    const parts = [...live.map((item) => item.weight), ...state.dialogs.map(weightOf)];
    const weight = parts.reduce((total, part) => total + part, state.queue.length * LIMITS.previewBytes);
    return Math.min(weight / SNAPSHOT_BYTES_PER_MS, MAX_SNAPSHOT_SPACING_MS);
  }

  /** What is left of `interval` since `start`. Never more than all of it, even if the clock was set back. */
  private remaining(start: number, interval: number): number {
    return Math.min(interval, Math.max(0, start + interval - this.clock.now()));
  }
}

function weightOf({ title, text, options = [] }: Dialog): number {
  return options.reduce((total, option) => total + option.length, title.length + text.length);
}
