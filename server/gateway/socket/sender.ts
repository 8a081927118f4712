/** Keeps count of what a client has been sent and has not read, and says when that is too much. */

import { isSameBlock } from "../../../protocol/compact.ts";
import { inMessages } from "../../../protocol/frames.ts";
import { FLOW } from "../../../protocol/limits.ts";
import type { Append } from "../../../protocol/live.ts";
import type { Recipient, SoleAppend } from "../../session/index.ts";

export interface Pipe {
  /** Bytes that have not left this process. The system's own buffers hold megabytes more. */
  readonly bufferedAmount: number;
  /** @param more True if `bytes` is a fragment of a WebSocket message, and more fragments follow. */
  send(bytes: Uint8Array, more?: boolean): void;
}

export class Sender implements Recipient {
  /** The client has asked for the compact form of progress. */
  compact = false;
  /** The message that was sent last, if it was an `append`. */
  private lastAppend: Append | undefined;
  private sent = 0;
  /** Undefined for a client that does not report what it has read. */
  private acknowledged: number | undefined;
  /**
   * The size of the largest write that may still be unread, which is allowed on top of the limits. Otherwise a long
   * snapshot would put the client behind, and so cause another snapshot.
   */
  private allowance = 0;
  private readonly waiting: (() => void)[] = [];
  private closed = false;

  /** @param messageBytes Longer writes are cut into messages of this size. */
  constructor(
    private readonly pipe: Pipe,
    private readonly messageBytes: number = FLOW.messageBytes,
  ) {}

  /** Stays true until every waiting action has run. */
  get congested(): boolean {
    return this.waiting.length > 0 || this.full;
  }

  /** More is buffered than is possible from updates and reads alone, which are held back when the client is behind. */
  get overflowing(): boolean {
    return this.pipe.bufferedAmount > 4 * FLOW.highWaterBytes + 2 * this.allowance;
  }

  /** The limit for raw events. pi sends the same message in up to three events in a row, however large it is. */
  get tooFarBehind(): boolean {
    return this.pipe.bufferedAmount > FLOW.rawBacklogBytes + 3 * this.allowance;
  }

  /** Rises for as long as the client reads. */
  get delivered(): number {
    return this.sent - this.unread;
  }

  send(full: Uint8Array, append?: SoleAppend): void {
    if (this.closed) return;
    const { compact, lastAppend } = this;
    const frames = compact && append && lastAppend && isSameBlock(lastAppend, append.message) ? append.compact : full;
    this.lastAppend = append?.message;
    this.count(frames.length);
    if (frames.length <= this.messageBytes) this.pipe.send(frames);
    else for (const message of inMessages(frames, this.messageBytes)) this.pipe.send(message);
  }

  /** Sends the fragments as one WebSocket message, for a message that is too long to join without blocking. */
  sendAsOne(fragments: Uint8Array[]): void {
    if (this.closed) return;
    this.count(fragments.reduce((total, { length }) => total + length, 0));
    for (const [index, fragment] of fragments.entries()) this.pipe.send(fragment, index < fragments.length - 1);
  }

  /**
   * Like `drained`, but with no allowance for one long write. A client that does not read the write counts as stalled.
   */
  async flushed(): Promise<void> {
    if (this.closed || this.unread <= FLOW.highWaterBytes) return;
    await new Promise<void>((resolve) => this.waiting.push(resolve));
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

  private count(bytes: number): void {
    if (bytes > this.allowance || this.unread <= FLOW.lowWaterBytes) this.allowance = bytes;
    this.sent += bytes;
  }

  private get full(): boolean {
    return !this.closed && this.unread > FLOW.highWaterBytes + this.allowance;
  }

  private get unread(): number {
    return Math.max(this.pipe.bufferedAmount, this.sent - (this.acknowledged ?? this.sent));
  }
}
