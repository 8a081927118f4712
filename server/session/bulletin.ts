/** A small state that is sent whole, apart from a session's snapshots, and at a pace that suits its size and audience. */

import { encodeFrame } from "../../protocol/frames.ts";
import type { ServerMessage } from "../../protocol/messages.ts";
import { Audience, type Viewer } from "./audience.ts";
import type { Cancel, Clock } from "./environment.ts";

const GATHER_MS = 50;
/** Without this, a crowd that joins would cost the square of its size. */
const GATHER_MS_PER_VIEWER = 0.5;
const BYTES_PER_MS = 100;

export class Bulletin {
  private readonly readers = new Audience<Viewer>(() => this.frame());
  private latest: Uint8Array | undefined;
  private lastBytes = 0;
  private cancel: Cancel | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly compose: () => ServerMessage,
  ) {}

  admit(viewer: Viewer): void {
    this.readers.admit(viewer);
  }

  remove(viewer: Viewer): void {
    this.readers.remove(viewer);
    if (this.readers.size > 0) return;
    this.cancel?.();
    this.cancel = undefined;
  }

  changed(): void {
    this.latest = undefined;
    if (this.cancel || this.readers.size === 0) return;
    const wait = GATHER_MS + this.readers.size * GATHER_MS_PER_VIEWER + this.lastBytes / BYTES_PER_MS;
    this.cancel = this.clock.after(wait, () => this.flush());
  }

  /** Sends what is gathered now, ahead of something that must not overtake it. */
  flush(): void {
    if (!this.cancel) return;
    this.cancel();
    this.cancel = undefined;
    this.readers.broadcast(this.frame());
  }

  private frame(): Uint8Array {
    this.latest ??= encodeFrame(this.compose());
    this.lastBytes = this.latest.length;
    return this.latest;
  }
}
