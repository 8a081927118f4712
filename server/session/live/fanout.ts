/**
 * Sends frames to a set of viewers. A viewer that falls behind is sent nothing until its connection has drained, and is
 * then brought up to date in one step.
 */

import type { CompactAppend } from "../../../protocol/compact.ts";
import { encodeFrame } from "../../../protocol/frames.ts";
import type { Append } from "../../../protocol/live.ts";

/** A broadcast that is one `append` and nothing else. Its compact form is encoded once, when a viewer first needs it. */
export class SoleAppend {
  private encoded: Uint8Array | undefined;

  private constructor(readonly message: Append) {}

  static among(messages: readonly { type: string }[]): SoleAppend | undefined {
    const [message] = messages;
    return messages.length === 1 && message?.type === "append" ? new SoleAppend(message as Append) : undefined;
  }

  get compact(): Uint8Array {
    this.encoded ??= encodeFrame([this.message.offset, this.message.text] satisfies CompactAppend);
    return this.encoded;
  }
}

export interface Recipient {
  /** The recipient has too much unread data to be sent more. */
  readonly congested: boolean;
  /** @param append What `frames` holds, for a recipient that may send the compact form instead. */
  send(frames: Uint8Array, append?: SoleAppend): void;
  /** Calls `action` once, when the viewer can take more data or has gone. */
  whenDrained(action: () => void): void;
}

/** `Place` says how far a viewer had got when it fell behind. */
export class Fanout<Member extends Recipient, Place = void> {
  private readonly current = new Set<Member>();
  private readonly behind = new Map<Member, Place>();

  /** @param catchUp Gives the frames that bring a viewer from `place` to the present. */
  constructor(
    private readonly catchUp: (place: Place) => Uint8Array,
    private readonly resynced?: () => void,
  ) {}

  get size(): number {
    return this.current.size + this.behind.size;
  }

  /** Brings the viewer up to date and registers it in one step, so that it cannot miss a broadcast in between. */
  admit(viewer: Member, place: Place): void {
    viewer.send(this.catchUp(place));
    if (this.behind.delete(viewer) || this.current.has(viewer)) this.resynced?.();
    this.current.add(viewer);
  }

  remove(viewer: Member): void {
    this.current.delete(viewer);
    this.behind.delete(viewer);
  }

  /** Removes everyone, and returns them. */
  dismiss(): Member[] {
    const members = [...this.current, ...this.behind.keys()];
    this.current.clear();
    this.behind.clear();
    return members;
  }

  /** @param place How far the viewers have got before these frames. */
  broadcast(frames: Uint8Array, place: Place, append?: SoleAppend): void {
    for (const viewer of this.current) {
      if (viewer.congested) this.leaveBehind(viewer, place);
      else viewer.send(frames, append);
    }
  }

  private leaveBehind(viewer: Member, place: Place): void {
    this.current.delete(viewer);
    this.behind.set(viewer, place);
    viewer.whenDrained(() => {
      if (this.behind.has(viewer)) this.admit(viewer, this.behind.get(viewer) as Place);
    });
  }
}
