/**
 * Reads the wire's subset of CBOR and refuses the rest.
 *
 * A peer's bytes cannot go to cbor-x unchecked, because cbor-x accepts tags, some at quadratic cost. A check has to
 * visit every value anyway, so this code decodes the values too. It also keeps a leading U+FEFF, which cbor-x drops
 * from long strings.
 */

import { PierError } from "./errors.ts";
import { LIMITS } from "./limits.ts";

const MAJOR = { unsigned: 0, negative: 1, bytes: 2, text: 3, array: 4, map: 5, tag: 6 } as const;
const SIMPLE = { false: 0xf4, true: 0xf5, null: 0xf6, float64: 0xfb } as const;

const ORDINARY = { writable: true, enumerable: true, configurable: true };

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
/** For a string that was cut short, and so may end in the middle of a character. */
const utf8Start = new TextDecoder("utf-8", { ignoreBOM: true });

/** @internal Stands for an array or a map that was skipped. No schema accepts it. */
export const TOO_MANY_ENTRIES = Symbol("too many entries");

/**
 * @internal Limits how much of a frame is decoded. The rest is skipped, since a frame that goes over the budget would
 * be refused anyway.
 */
export interface Budget {
  /** Any array or map that would go past this many entries in all becomes `TOO_MANY_ENTRIES`. */
  entries: number;
  /** Longer text strings and byte strings are cut to this length. */
  stringBytes: number;
}

const WHOLE: Budget = { entries: LIMITS.entries, stringBytes: Number.POSITIVE_INFINITY };

/** Decodes exactly one value. Throws `malformed_frame` for anything outside the subset or the limits. */
export function decodeCbor(bytes: Uint8Array): unknown {
  return decodeWithin(bytes, WHOLE);
}

/** @internal Like `decodeCbor`, but each byte string is a view of `bytes` and not a copy. */
export function decodeInPlace(bytes: Uint8Array): unknown {
  return decodeWithin(bytes, WHOLE, true);
}

/** @internal */
export function decodeWithin(bytes: Uint8Array, budget: Budget, inPlace = false): unknown {
  const reader = new Reader(bytes, budget, inPlace);
  const value = reader.value(0);
  if (reader.offset < bytes.length) throw malformed("bytes follow the value");
  return value;
}

class Reader {
  offset = 0;
  private entries = 0;
  private readonly view: DataView;

  constructor(
    private readonly bytes: Uint8Array,
    private readonly budget: Budget,
    private readonly inPlace: boolean,
  ) {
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
        return this.byteString(this.argument(initial));
      case MAJOR.text:
        return this.text(this.argument(initial));
      case MAJOR.array:
        return this.array(this.count(initial), depth);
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

  private byteString(length: number): Uint8Array {
    const bytes = this.take(length);
    return this.inPlace ? bytes : new Uint8Array(bytes.subarray(0, this.budget.stringBytes));
  }

  private text(length: number): string {
    const bytes = this.take(length);
    if (length > this.budget.stringBytes) return utf8Start.decode(bytes.subarray(0, this.budget.stringBytes));
    try {
      return utf8.decode(bytes);
    } catch {
      throw malformed("a string is not valid UTF-8");
    }
  }

  private array(length: number, depth: number): unknown[] | symbol {
    if (length > 0 && this.entries > this.budget.entries) return this.skip(length);
    const elements: unknown[] = [];
    while (elements.length < length) elements.push(this.value(depth + 1));
    return elements;
  }

  private map(size: number, depth: number): Record<string, unknown> | symbol {
    if (size > 0 && this.entries > this.budget.entries) return this.skip(2 * size);
    const members: Record<string, unknown> = {};
    for (let index = 0; index < size; index++) {
      const key = this.value(depth + 1);
      if (typeof key !== "string") throw malformed("a map key is not a string");
      if (Object.hasOwn(members, key)) throw malformed("a map repeats a key");
      const value = this.value(depth + 1);
      // Assigning to an inherited name, such as "__proto__", would not make an ordinary property.
      if (key in members) Object.defineProperty(members, key, { ...ORDINARY, value });
      else members[key] = value;
    }
    return members;
  }

  /** Moves past `values` values and all that is in them, and builds nothing. */
  private skip(values: number): symbol {
    for (let left = values; left > 0; left--) {
      const initial = this.view.getUint8(this.advance(1));
      const major = initial >> 5;
      if (major === MAJOR.array) left += this.count(initial);
      else if (major === MAJOR.map) left += 2 * this.count(initial);
      else if (major === MAJOR.bytes || major === MAJOR.text) this.advance(this.argument(initial));
      else if (major === MAJOR.tag) throw malformed("tags are not allowed");
      // A number, or a simple value. A float's initial byte announces its eight bytes in the same way as an integer's.
      else this.skipArgument(initial);
    }
    return TOO_MANY_ENTRIES;
  }

  private skipArgument(initial: number): void {
    if ((initial & 0x1f) === 27) this.advance(8);
    else this.argument(initial);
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
