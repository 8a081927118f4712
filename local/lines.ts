/**
 * Cuts a byte stream into lines.
 *
 * Only LF ends a line. Node's `readline` also splits at U+2028, which is legal inside a JSON string. Lines are returned
 * as bytes, since a truncated line can end in the middle of a character.
 */

const LINE_FEED = 0x0a;

export class LineSplitter {
  private pieces: Uint8Array[] = [];
  private bytes = 0;

  /** @param checkLength Called with the current line's length each time that the line grows. It may throw. */
  constructor(private readonly checkLength?: (bytes: number) => void) {}

  /** Gives the lines that `chunk` completes, without their line feeds. */
  *push(chunk: Uint8Array): Generator<Buffer, void> {
    let start = 0;
    for (let end = chunk.indexOf(LINE_FEED); end !== -1; end = chunk.indexOf(LINE_FEED, start)) {
      this.add(chunk.subarray(start, end));
      yield this.take();
      start = end + 1;
    }
    this.add(chunk.subarray(start));
  }

  /** Gives all that has come since the last line feed, and starts a new line. */
  take(): Buffer {
    const line = Buffer.concat(this.pieces, this.bytes);
    this.pieces = [];
    this.bytes = 0;
    return line;
  }

  private add(piece: Uint8Array): void {
    if (piece.length === 0) return;
    this.checkLength?.(this.bytes + piece.length);
    this.bytes += piece.length;
    this.pieces.push(piece);
  }
}
