/**
 * A small value that is always sent whole, separately from a session's snapshots. The larger the value and the more
 * viewers it has, the less often it is sent.
 */

import { Coalescer } from "../../../local/coalescer.ts";
import { encodeFrame } from "../../../protocol/frames.ts";
import type { ServerMessage } from "../../../protocol/messages.ts";
import type { Clock } from "../../common/clock.ts";
import { Fanout, type Recipient } from "./fanout.ts";

const GATHER_MS = 50;
/** Every join is announced to every viewer, so without this delay n viewers joining would cost n² frames. */
const GATHER_MS_PER_VIEWER = 0.5;
const BYTES_PER_MS = 100;

export class ThrottledValue {
  private readonly readers = new Fanout<Recipient>(() => this.frame());
  private latest: Uint8Array | undefined;
  private lastBytes = 0;
  private readonly updates: Coalescer;

  constructor(
    clock: Clock,
    private readonly compose: () => ServerMessage,
  ) {
    this.updates = new Coalescer(clock, () => this.readers.broadcast(this.frame()));
  }

  admit(viewer: Recipient): void {
    this.readers.admit(viewer);
  }

  remove(viewer: Recipient): void {
    this.readers.remove(viewer);
    if (this.readers.size === 0) this.updates.cancel();
  }

  changed(): void {
    this.latest = undefined;
    if (this.readers.size === 0) return;
    this.updates.schedule(GATHER_MS + this.readers.size * GATHER_MS_PER_VIEWER + this.lastBytes / BYTES_PER_MS);
  }

  /** Sends a pending change now. Call it before sending something that must arrive after the change. */
  flush(): void {
    this.updates.flush();
  }

  private frame(): Uint8Array {
    this.latest ??= encodeFrame(this.compose());
    this.lastBytes = this.latest.length;
    return this.latest;
  }
}
