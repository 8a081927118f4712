/** Cuts a byte stream into records. Only LF ends one: U+2028 and its kin are legal inside JSON strings. */

import { PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";

const LF = 0x0a;
const decoder = new TextDecoder();

export class LineReader {
  private pieces: Uint8Array[] = [];
  private bytes = 0;

  /** @param ends The end of `chunk` ends a record too. Blank lines are left out. */
  *read(chunk: Uint8Array, ends: boolean): Generator<string, void> {
    let rest = chunk;
    for (let end = rest.indexOf(LF); end !== -1; end = rest.indexOf(LF)) {
      this.add(rest.subarray(0, end));
      yield* this.take();
      rest = rest.subarray(end + 1);
    }
    this.add(rest);
    if (ends) yield* this.take();
  }

  private add(piece: Uint8Array): void {
    this.bytes += piece.length;
    if (this.bytes > LIMITS.frameBytes) {
      throw new PierError(
        "frame_too_large",
        `A record can have ${LIMITS.frameBytes} bytes. End each with a line feed.`,
      );
    }
    if (piece.length > 0) this.pieces.push(piece);
  }

  private take(): string[] {
    const line = decoder.decode(Buffer.concat(this.pieces));
    this.pieces = [];
    this.bytes = 0;
    return line.trim() === "" ? [] : [line];
  }
}
