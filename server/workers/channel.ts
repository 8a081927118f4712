/**
 * Carries messages between the server and a worker, over a pipe.
 *
 * The messages of one turn of the event loop go as one frame, so a burst of tokens costs one write. Node's own channel
 * is not used, since it would give extensions a `process.send`, which pi does not.
 */

import type { Duplex } from "node:stream";
import { deserialize, serialize } from "node:v8";
import { FrameReader } from "../../protocol/frames.ts";

export interface Codec {
  encode(batch: unknown): Uint8Array;
  decode(payload: Uint8Array): unknown;
  /** The longest frame that is read. */
  frameBytes: number;
}

/** The limit is the most that a length prefix can describe safely. One entry can be far longer than a client's frame. */
const STRUCTURED_CLONE: Codec = { encode: serialize, decode: deserialize, frameBytes: 2 ** 31 - 1 };

export class Channel<Outgoing> {
  private batch: Outgoing[] = [];

  /** @param broken Called if what arrives cannot be read, or `receive` throws. */
  constructor(
    private readonly pipe: Duplex,
    receive: (message: unknown) => void,
    broken: (error: unknown) => void,
    private readonly codec = STRUCTURED_CLONE,
  ) {
    const reader = new FrameReader(codec.frameBytes);
    reader.decode = codec.decode;
    pipe.on("data", (chunk: Buffer) => {
      try {
        for (const batch of reader.read(chunk)) for (const message of batch as unknown[]) receive(message);
      } catch (error) {
        pipe.destroy();
        broken(error);
      }
    });
    // The other process has gone, which its exit or the pipe's close reports.
    pipe.on("error", () => {});
  }

  send(message: Outgoing): void {
    if (this.batch.push(message) === 1) setImmediate(() => this.flush());
  }

  /** Writes what has been gathered now, in case this process blocks or exits before the turn ends. */
  flush(): void {
    if (this.batch.length === 0) return;
    const batch = this.batch;
    this.batch = [];
    const payload = this.codec.encode(batch);
    const prefix = Buffer.allocUnsafe(4);
    prefix.writeUInt32BE(payload.length);
    this.pipe.write(Buffer.concat([prefix, payload]));
  }
}
