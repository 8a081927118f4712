/**
 * Carries messages between the server and a worker, over a pipe.
 *
 * The messages of one turn of the event loop go as one frame, so a burst of tokens costs one write. Node's own channel
 * is not used, since it would give extensions a `process.send`, which pi does not.
 */

import type { Duplex } from "node:stream";
import { deserialize, serialize } from "node:v8";
import { FrameReader } from "../../protocol/frames.ts";

/** The longest buffer that a length prefix can describe safely. One entry can be far longer than a client's frame. */
const FRAME_BYTES = 2 ** 31 - 1;

export class Channel<Outgoing> {
  private readonly reader = new FrameReader(FRAME_BYTES);
  private batch: Outgoing[] = [];

  /** @param broken Called if what arrives cannot be read, or `receive` throws. */
  constructor(
    private readonly pipe: Duplex,
    receive: (message: unknown) => void,
    broken: (error: unknown) => void,
  ) {
    this.reader.decode = deserialize;
    pipe.on("data", (chunk: Buffer) => {
      try {
        for (const batch of this.reader.read(chunk)) for (const message of batch as unknown[]) receive(message);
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
    const payload = serialize(batch);
    const prefix = Buffer.allocUnsafe(4);
    prefix.writeUInt32BE(payload.length);
    this.pipe.write(Buffer.concat([prefix, payload]));
  }
}
