/** A session's viewers on one node, and the copy of the session from which a newcomer is served. */

import { drawProgress, positionOf } from "../../protocol/draw.ts";
import { encodeFrame } from "../../protocol/frames.ts";
import type { Progress } from "../../protocol/live.ts";
import type { ServerMessage, SnapshotMessage, Standing } from "../../protocol/messages.ts";
import type { Presence } from "../../protocol/people.ts";
import type { Snapshot } from "../../protocol/snapshot.ts";
import { joinBytes } from "../../protocol/text.ts";
import { Attendance, type Attendee } from "../session/attendance.ts";
import { Audience } from "../session/audience.ts";
import type { Environment } from "../session/environment.ts";
import type { Room } from "../session/gallery.ts";
import { Page } from "../session/page.ts";

export class Stand implements Room {
  readonly attendance: Attendance;
  /** With progress drawn on. Viewers are admitted only once there is one. */
  snapshot: Snapshot | undefined;
  private page = Page.empty;
  private readonly asides = new Map<string, Uint8Array>();
  /** Shown in place of the session's own problem. */
  private trouble: string | null = null;
  private readonly viewers: Audience<Attendee, string | null>;
  private lastCatchUp: { head: string | null; frames: Uint8Array } | undefined;

  constructor(
    { clock, meter }: Environment,
    private readonly session: string,
    widen: (here: Presence) => Presence,
    private readonly emptied: () => void,
  ) {
    this.attendance = new Attendance(clock, session, widen);
    this.viewers = new Audience(
      (head) => this.catchUp(head),
      () => meter.count("resyncs"),
    );
  }

  get size(): number {
    return this.viewers.size;
  }

  get revision(): number {
    return this.snapshot?.revision ?? 0;
  }

  get standing(): Standing {
    return { session: this.session, revision: this.revision, position: positionOf(this.snapshot?.live ?? []) };
  }

  attach(viewer: Attendee, knownHead: string | null): void {
    this.attendance.join(viewer);
    this.viewers.admit(viewer, knownHead);
  }

  detach(viewer: Attendee): void {
    this.attendance.leave(viewer);
    this.viewers.remove(viewer);
    if (this.size === 0) this.emptied();
  }

  /** Passes on, in one write, what fits the copy. Says whether nothing was found to be missing. */
  apply(messages: ServerMessage[]): boolean {
    const { head } = this.page;
    const frames: Uint8Array[] = [];
    let whole = true;
    for (const message of messages) {
      if (message.type === "snapshot") whole = this.takeSnapshot(message, frames) && whole;
      else if (message.type === "append" || message.type === "tail")
        whole = this.takeProgress(message, frames) && whole;
      else if (message.type === "panel" || message.type === "notifications") this.takeAside(message, frames);
      else if (message.type === "moved") this.tellOwners(encodeFrame(message));
      else if (message.type === "deleted") this.announceDeletion();
    }
    this.broadcast(frames, head);
    return whole;
  }

  setTrouble(trouble: string | null): void {
    if (trouble === this.trouble) return;
    this.trouble = trouble;
    if (this.snapshot) this.broadcast([this.snapshotFrame(this.page.head)], this.page.head);
  }

  announceDeletion(): void {
    for (const viewer of this.attendance.present) {
      this.detach(viewer);
      viewer.deleted(this.session);
    }
  }

  private takeSnapshot({ snapshot, items }: SnapshotMessage, frames: Uint8Array[]): boolean {
    // From an owner that has been replaced.
    if (snapshot.revision < this.revision) return true;
    const before = this.page.head;
    const follows = this.page.leadsTo(items, snapshot.head);
    if (!follows && items.length === 0 && snapshot.head !== null) return false;
    this.page = (follows ? this.page : Page.empty).append(items);
    this.snapshot = snapshot;
    frames.push(this.snapshotFrame(before));
    return true;
  }

  private takeProgress(progress: Progress, frames: Uint8Array[]): boolean {
    const live = this.snapshot ? drawProgress(this.snapshot.live, this.revision, progress) : "gap";
    if (typeof live === "string") return live === "stale";
    this.snapshot &&= { ...this.snapshot, live };
    frames.push(encodeFrame(progress));
    return true;
  }

  private takeAside(message: ServerMessage, frames: Uint8Array[]): void {
    const frame = encodeFrame(message);
    this.asides.set(message.type, frame);
    frames.push(frame);
  }

  private tellOwners(frame: Uint8Array): void {
    for (const viewer of this.attendance.present) {
      if (viewer.person.role === "owner" && !viewer.congested) viewer.send(frame);
    }
  }

  private broadcast(frames: Uint8Array[], place: string | null): void {
    if (frames.length === 0) return;
    this.lastCatchUp = undefined;
    this.viewers.broadcast(joinBytes(frames), place);
  }

  private catchUp(head: string | null): Uint8Array {
    if (this.lastCatchUp?.head !== head)
      this.lastCatchUp = { head, frames: joinBytes([...this.asides.values(), this.snapshotFrame(head)]) };
    return this.lastCatchUp.frames;
  }

  private snapshotFrame(knownHead: string | null): Uint8Array {
    const trouble = this.trouble && { problem: this.trouble, problemCode: "unavailable" };
    const snapshot = { ...(this.snapshot as Snapshot), ...trouble };
    return encodeFrame({ type: "snapshot", snapshot, items: this.page.after(knownHead) } satisfies ServerMessage);
  }
}
