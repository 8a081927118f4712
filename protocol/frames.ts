/** A frame is a four-byte big-endian length, then one CBOR value. Frames may be split or joined anywhere. */

import { decodeCbor } from "./cbor-decode.ts";
import { encodeInPlace } from "./cbor-encode.ts";
import { PierError } from "./errors.ts";
import { FLOW, LIMITS } from "./limits.ts";
import { joinBytes } from "./text.ts";

const PREFIX_BYTES = 4;
const NOTHING = new Uint8Array(0);

export function encodeFrame(message: unknown): Uint8Array<ArrayBuffer> {
  const payload = encodeInPlace(message);
  checkLength(payload.length, LIMITS.frameBytes);
  const frame = new Uint8Array(PREFIX_BYTES + payload.length);
  new DataView(frame.buffer).setUint32(0, payload.length);
  frame.set(payload, PREFIX_BYTES);
  return frame;
}

/** @internal Most broadcasts are a single frame, which is not copied. */
export function joinFrames(frames: readonly Uint8Array[]): Uint8Array {
  return frames.length === 1 ? (frames[0] as Uint8Array) : joinBytes(frames);
}

/** Cuts bytes into WebSocket messages. */
export function* inMessages<Bytes extends Uint8Array>(
  bytes: Bytes,
  size: number = FLOW.messageBytes,
): Generator<Bytes, void> {
  for (let start = 0; start < bytes.length; start += size) {
    yield bytes.subarray(start, start + size) as Bytes;
  }
}

/** Turns a byte stream into messages. A reader that has thrown cannot be used again. */
export class FrameReader {
  /** The size of the message that was yielded last. */
  lastBytes = 0;
  /** @internal */
  decode = decodeCbor;
  /** A prefix or payload that has partly arrived. The buffer grows with the bytes received, not the declared length. */
  private partial = NOTHING;
  private filled = 0;
  /** Known once the prefix is whole. */
  private payloadBytes: number | undefined;

  /** @param limit The longest payload accepted. It may be changed between two messages. */
  constructor(public limit: number = LIMITS.frameBytes) {}

  /** Yields each message that `chunk` completes. */
  *read(chunk: Uint8Array): Generator<unknown, void> {
    let rest = chunk;
    while (rest.length > 0) {
      const wanted = this.payloadBytes ?? PREFIX_BYTES;
      const piece = rest.subarray(0, wanted - this.filled);
      rest = rest.subarray(piece.length);

      const whole = this.gather(piece, wanted);
      if (!whole) return;
      if (this.payloadBytes === undefined) {
        this.payloadBytes = new DataView(whole.buffer, whole.byteOffset).getUint32(0);
        checkLength(this.payloadBytes, this.limit);
      } else {
        this.payloadBytes = undefined;
        this.lastBytes = whole.length;
        yield this.decode(whole);
      }
    }
  }

  private gather(piece: Uint8Array, wanted: number): Uint8Array | undefined {
    if (piece.length === wanted) return piece;

    const filled = this.filled + piece.length;
    if (filled > this.partial.length) {
      const larger = new Uint8Array(Math.min(wanted, filled * 2));
      larger.set(this.partial);
      this.partial = larger;
    }
    this.partial.set(piece, this.filled);
    this.filled = filled;
    if (filled < wanted) return undefined;

    const whole = this.partial;
    this.partial = NOTHING;
    this.filled = 0;
    return whole;
  }
}

function checkLength(length: number, limit: number): void {
  if (length === 0) throw new PierError("malformed_frame", "The frame is empty.");
  if (length > limit) throw new PierError("frame_too_large", `The frame has ${length} bytes; the limit is ${limit}.`);
}
