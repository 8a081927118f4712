/** One node's copy of a session, from which it serves its own viewers. */

import { Drawing } from "../../protocol/draw.ts";
import { encodeFrame, joinFrames } from "../../protocol/frames.ts";
import type { ServerMessage, SnapshotMessage, Standing } from "../../protocol/messages.ts";
import { Fanout, type Meter, RecentItems, type Recipient, type RoomSource, SoleAppend } from "../session/index.ts";

export class SessionCopy implements RoomSource {
  /** Undefined until the first snapshot. Viewers are admitted only after that. */
  private drawing: Drawing | undefined;
  private page = RecentItems.empty;
  /** The latest panel and the latest notifications, as frames. */
  private readonly asides = new Map<string, Uint8Array>();
  /** Shown in place of the session's own problem. */
  private clusterProblem: string | null = null;
  private readonly viewers: Fanout<Recipient, string | null>;
  private lastCatchUp: { head: string | null; frames: Uint8Array } | undefined;

  constructor(
    private readonly session: string,
    meter: Meter,
  ) {
    this.viewers = new Fanout(
      (head) => this.catchUp(head),
      () => meter.count("resyncs"),
    );
  }

  get hasSnapshot(): boolean {
    return this.drawing !== undefined;
  }

  get currentRevision(): number {
    return this.drawing?.snapshot.revision ?? 0;
  }

  get standing(): Standing {
    return this.drawing?.standing ?? { session: this.session, revision: 0, position: 0 };
  }

  attach(recipient: Recipient, knownHead: string | null): void {
    this.viewers.admit(recipient, knownHead);
  }

  detach(recipient: Recipient): void {
    this.viewers.remove(recipient);
  }

  /** Applies the messages that fit the copy, and sends them on in one write. Returns false if it found a gap. */
  apply(messages: ServerMessage[]): boolean {
    const { head } = this.page;
    const outcomes = messages.map((message) => this.take(message));
    this.broadcast(
      outcomes.filter((outcome) => outcome instanceof Uint8Array),
      head,
      SoleAppend.among(messages),
    );
    return !outcomes.includes("gap");
  }

  setClusterProblem(clusterProblem: string | null): void {
    if (clusterProblem === this.clusterProblem) return;
    this.clusterProblem = clusterProblem;
    if (this.drawing) this.broadcast([this.snapshotFrame(this.page.head)], this.page.head);
  }

  /** Returns the frame that tells the viewers of the message, or why there is none. */
  private take(message: ServerMessage): Uint8Array | "gap" | "stale" | undefined {
    switch (message.type) {
      case "snapshot":
        return this.takeSnapshot(message);
      case "append":
      case "tail": {
        const outcome = this.drawing?.draw(message) ?? "gap";
        return outcome === "drawn" ? encodeFrame(message) : outcome;
      }
      case "panel":
      case "notifications": {
        const frame = encodeFrame(message);
        this.asides.set(message.type, frame);
        return frame;
      }
      default:
        return undefined;
    }
  }

  private takeSnapshot({ snapshot, items }: SnapshotMessage): Uint8Array | "gap" | "stale" {
    // An older revision comes from an owner that has since been replaced.
    if (snapshot.revision < this.currentRevision) return "stale";
    const before = this.page.head;
    const follows = this.page.leadsTo(items, snapshot.head);
    if (!follows && items.length === 0 && snapshot.head !== null) return "gap";
    this.page = (follows ? this.page : RecentItems.empty).append(items);
    this.drawing = new Drawing(snapshot);
    return this.snapshotFrame(before);
  }

  private broadcast(frames: Uint8Array[], place: string | null, append?: SoleAppend): void {
    if (frames.length === 0) return;
    this.lastCatchUp = undefined;
    this.viewers.broadcast(joinFrames(frames), place, append);
  }

  private catchUp(head: string | null): Uint8Array {
    if (this.lastCatchUp?.head !== head) {
      this.lastCatchUp = { head, frames: joinFrames([...this.asides.values(), this.snapshotFrame(head)]) };
    }
    return this.lastCatchUp.frames;
  }

  private snapshotFrame(knownHead: string | null): Uint8Array {
    const { snapshot: plain, live } = this.drawing as Drawing;
    const clusterProblem = this.clusterProblem && { problem: this.clusterProblem, problemCode: "unavailable" };
    const snapshot = { ...plain, live: [...live], ...clusterProblem };
    return encodeFrame({ type: "snapshot", snapshot, items: this.page.after(knownHead) } satisfies ServerMessage);
  }
}
