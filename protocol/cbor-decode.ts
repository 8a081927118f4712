/**
 * Reads the wire's subset of CBOR and refuses the rest.
 *
 * cbor-x cannot be given a peer's bytes unchecked: it accepts tags, some at quadratic cost. The check has to visit
 * every value anyway, so it returns them. That also keeps a leading U+FEFF, which cbor-x drops from long strings.
 */

import { PierError } from "./errors.ts";
import { LIMITS } from "./limits.ts";

const MAJOR = { unsigned: 0, negative: 1, bytes: 2, text: 3, array: 4, map: 5, tag: 6 } as const;
const SIMPLE = { false: 0xf4, true: 0xf5, null: 0xf6, float64: 0xfb } as const;

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** Decodes exactly one value. Throws `malformed_frame` for anything outside the subset or the limits. */
export function decodeCbor(bytes: Uint8Array): unknown {
  const reader = new Reader(bytes);
  const value = reader.value(0);
  if (reader.offset < bytes.length) throw malformed("bytes follow the value");
  return value;
}

class Reader {
  offset = 0;
  private entries = 0;
  private readonly view: DataView;

  constructor(private readonly bytes: Uint8Array) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  value(depth: number): unknown {
    if (depth > LIMITS.depth) throw malformed(`it is nested deeper than ${LIMITS.depth}`);
    const initial = this.view.getUint8(this.advance(1));
    switch (initial >> 5) {
      case MAJOR.unsigned:
        return checkNumber(this.argument(initial));
      case MAJOR.negative:
        return checkNumber(-1 - this.argument(initial));
      case MAJOR.bytes:
        return new Uint8Array(this.take(this.argument(initial)));
      case MAJOR.text:
        return this.text(this.argument(initial));
      case MAJOR.array:
        return Array.from({ length: this.count(initial) }, () => this.value(depth + 1));
      case MAJOR.map:
        return this.map(this.count(initial), depth);
      case MAJOR.tag:
        throw malformed("tags are not allowed");
      default:
        return this.simple(initial);
    }
  }

  private simple(initial: number): boolean | number | null {
    if (initial === SIMPLE.false) return false;
    if (initial === SIMPLE.true) return true;
    if (initial === SIMPLE.null) return null;
    if (initial === SIMPLE.float64) return checkNumber(this.view.getFloat64(this.advance(8)));
    throw malformed("only false, true, null and 64-bit floats are allowed as simple values");
  }

  private text(length: number): string {
    const bytes = this.take(length);
    try {
      return utf8.decode(bytes);
    } catch {
      throw malformed("a string is not valid UTF-8");
    }
  }

  private map(size: number, depth: number): Record<string, unknown> {
    const members = new Map<string, unknown>();
    while (members.size < size) {
      const key = this.value(depth + 1);
      if (typeof key !== "string") throw malformed("a map key is not a string");
      if (members.has(key)) throw malformed("a map repeats a key");
      members.set(key, this.value(depth + 1));
    }
    // Unlike assignment, this makes "__proto__" an ordinary property.
    return Object.fromEntries(members);
  }

  private count(initial: number): number {
    const count = this.argument(initial);
    this.entries += count;
    if (this.entries > LIMITS.entries) throw malformed(`it has more than ${LIMITS.entries} entries`);
    return count;
  }

  /** The integer or length that the initial byte holds or announces. */
  private argument(initial: number): number {
    const info = initial & 0x1f;
    if (info < 24) return info;
    if (info === 24) return this.view.getUint8(this.advance(1));
    if (info === 25) return this.view.getUint16(this.advance(2));
    if (info === 26) return this.view.getUint32(this.advance(4));
    if (info === 27) return Number(this.view.getBigUint64(this.advance(8)));
    throw malformed("indefinite and reserved lengths are not allowed");
  }

  private take(length: number): Uint8Array {
    return this.bytes.subarray(this.advance(length), this.offset);
  }

  /** Moves past `length` bytes and returns where they start. */
  private advance(length: number): number {
    const start = this.offset;
    if (length > this.bytes.length - start) throw malformed("it ends in the middle of a value");
    this.offset += length;
    return start;
  }
}

function checkNumber(value: number): number {
  if (!Number.isFinite(value)) throw malformed("a number is not finite");
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) throw malformed("an integer is beyond 2^53 - 1");
  return value;
}

function malformed(reason: string): PierError {
  return new PierError("malformed_frame", `The frame is not valid CBOR for this protocol: ${reason}.`);
}
