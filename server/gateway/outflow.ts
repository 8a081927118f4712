/** Keeps count of what a client has been sent and has not read, and says when that is too much. */

import { inMessages } from "../../protocol/frames.ts";
import { FLOW } from "../../protocol/limits.ts";
import type { Viewer } from "../session/audience.ts";

export interface Pipe {
  /** Bytes that have not left this process. The system's own buffers hold megabytes more. */
  readonly bufferedAmount: number;
  send(bytes: Uint8Array): void;
}

export class Outflow implements Viewer {
  private sent = 0;
  /** Undefined for a client that does not report what it has read. */
  private acknowledged: number | undefined;
  /** The largest write that may be unread. Without room for it, each long snapshot would bring on the next. */
  private allowance = 0;
  private readonly waiting: (() => void)[] = [];
  private closed = false;

  /** @param messageBytes Longer writes are cut into messages of this size. */
  constructor(
    private readonly pipe: Pipe,
    private readonly messageBytes: number = FLOW.messageBytes,
  ) {}

  /** Stays true until all who wait have had their turn. */
  get congested(): boolean {
    return this.waiting.length > 0 || this.full;
  }

  /** More is buffered than holding back updates and reads can account for. */
  get overflowing(): boolean {
    return this.pipe.bufferedAmount > 4 * FLOW.highWaterBytes + 2 * this.allowance;
  }

  /** For raw events. pi tells of a message up to three times in a row, however large it is. */
  get tooFarBehind(): boolean {
    return this.pipe.bufferedAmount > FLOW.rawBacklogBytes + 3 * this.allowance;
  }

  /** Rises for as long as the client reads. */
  get delivered(): number {
    return this.sent - this.unread;
  }

  send(frames: Uint8Array): void {
    if (this.closed) return;
    if (frames.length > this.allowance || this.unread <= FLOW.lowWaterBytes) this.allowance = frames.length;
    this.sent += frames.length;
    if (frames.length <= this.messageBytes) this.pipe.send(frames);
    else for (const message of inMessages(frames, this.messageBytes)) this.pipe.send(message);
  }

  whenDrained(action: () => void): void {
    if (this.congested) this.waiting.push(action);
    else action();
  }

  drained(): Promise<void> {
    return new Promise((resolve) => this.whenDrained(resolve));
  }

  acknowledge(bytes: number): void {
    this.acknowledged = Math.min(bytes, this.sent);
    this.moved();
  }

  /** Called when the client may have read more. */
  moved(): void {
    if (this.unread > FLOW.lowWaterBytes) return;
    while (this.waiting.length > 0 && !this.full) this.waiting.shift()?.();
  }

  close(): void {
    this.closed = true;
    for (const action of this.waiting.splice(0)) action();
  }

  private get full(): boolean {
    return !this.closed && this.unread > FLOW.highWaterBytes + this.allowance;
  }

  private get unread(): number {
    return Math.max(this.pipe.bufferedAmount, this.sent - (this.acknowledged ?? this.sent));
  }
}
