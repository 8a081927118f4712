/**
 * Finds the whole JSON objects among damaged bytes. Line breaks are ignored everywhere, since a record may have been
 * split at any byte. Only the structure is checked here, so `JSON.parse` may still reject an object.
 *
 * The cost is linear: after a broken object, the search continues from the break, not from the object's start.
 */

import {
  BACKSLASH,
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  LINE_FEED,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  RETURN,
  SPACE,
} from "../../../common/json-characters.ts";

const isSpace = oneOf(" \t\r\n");
const isEscape = oneOf('"\\/bfnrtu');
/** The characters of numbers, `true`, `false` and `null`. */
const isScalar = oneOf("0123456789+-.Eaeflnrstu");
const precedesValue = oneOf(":[,");
const followsValue = oneOf(",]}");

/** Far deeper than any real entry. The limit bounds the memory that a scan uses. */
const MAX_DEPTH = 10_000;

interface Range {
  start: number;
  end: number;
}

export interface FoundObject extends Range {
  /** The object begins at the start of a line, and finishes at the end of a line. */
  alone: boolean;
  /** The object is where a JSON value could be, so it may be nested in a damaged object. */
  maybeNested: boolean;
}

interface Scan {
  whole: boolean;
  /** Where the next object may start. */
  end: number;
  /** In a broken object, the nested object that came directly before the break. */
  last?: Range | undefined;
}

/** Yields undefined for a broken object, so that the caller can let other work run between any two objects. */
export function* findObjects(bytes: Buffer): Generator<FoundObject | undefined> {
  /** Where the last top-level object ended or broke off. An object that starts exactly here is not nested in it. */
  let boundary = 0;
  for (let start = bytes.indexOf(OPEN_BRACE); start !== -1; ) {
    const { whole, end, last } = scanObject(bytes, start);
    const inValue = start !== boundary && precedesValue(bytes[skipSpaceBack(bytes, start - 1)]);
    if (whole) yield describe(bytes, { start, end }, inValue || followsValue(bytes[skipSpace(bytes, end)]));
    // If a record is cut off just before a value, the scan mistakes the next record for that value.
    else yield last && describe(bytes, last, true);

    if (!inValue) boundary = end;
    start = bytes.indexOf(OPEN_BRACE, end);
  }
}

function describe(bytes: Buffer, { start, end }: Range, maybeNested: boolean): FoundObject {
  const startsLine = start === 0 || isLineBreak(bytes[start - 1]);
  const alone = startsLine && (end === bytes.length || isLineBreak(bytes[end]));
  return { start, end, alone, maybeNested: maybeNested && !alone };
}

function scanObject(bytes: Buffer, start: number): Scan {
  /** Where each object or array that is still open began. */
  const open = [start];
  let expected: "key" | "colon" | "value" | "comma" = "key";
  let last: Range | undefined;
  let at = skipSpace(bytes, start + 1);

  for (; at < bytes.length; at = skipSpace(bytes, at)) {
    const byte = bytes[at];
    const innermost = open[open.length - 1] as number;
    const inObject = bytes[innermost] === OPEN_BRACE;
    let closed: Range | undefined;

    if (byte === (inObject ? CLOSE_BRACE : CLOSE_BRACKET)) {
      open.pop();
      at++;
      if (open.length === 0) return { whole: true, end: at };
      if (inObject) closed = { start: innermost, end: at };
      expected = "comma";
    } else if (byte === QUOTE && (expected === "key" || expected === "value")) {
      at = endOfString(bytes, at + 1);
      if (bytes[at] !== QUOTE) return { whole: false, end: at };
      const swallowed = braceInString(bytes, at);
      if (swallowed !== undefined) return { whole: false, end: swallowed };
      at++;
      expected = expected === "key" ? "colon" : "comma";
    } else if (byte === COLON && expected === "colon") {
      at++;
      expected = "value";
    } else if (byte === COMMA && expected === "comma") {
      at++;
      expected = inObject ? "key" : "value";
    } else if ((byte === OPEN_BRACE || byte === OPEN_BRACKET) && expected === "value") {
      // Ends after the opening byte, so that what follows is not taken for a top-level object.
      if (open.push(at++) > MAX_DEPTH) return { whole: false, end: at + 1 };
      expected = byte === OPEN_BRACE ? "key" : "value";
    } else if (isScalar(byte) && expected === "value") {
      while (isScalar(bytes[at]) || isLineBreak(bytes[at])) at++;
      expected = "comma";
    } else {
      break;
    }
    last = closed;
  }
  return { whole: false, end: at, last };
}

/** Returns the index of the closing quote, or else of the first byte that cannot be in a string. */
function endOfString(bytes: Buffer, from: number): number {
  let escaped = false;
  for (let at = from; at < bytes.length; at++) {
    const byte = bytes[at] as number;
    if (isLineBreak(byte)) continue;
    const ends = escaped ? !isEscape(byte) : byte === QUOTE || byte < SPACE;
    if (ends) return at;
    escaped = !escaped && byte === BACKSLASH;
  }
  return bytes.length;
}

/**
 * A string that was cut off seems to be closed by the quote of the next record's first key, as in `"Hel{"type"`.
 * Returns the place of that record's brace.
 */
function braceInString(bytes: Buffer, quote: number): number | undefined {
  const before = skipSpaceBack(bytes, quote - 1);
  if (bytes[before] !== OPEN_BRACE) return undefined;
  const after = bytes[skipSpace(bytes, quote + 1)];
  return followsValue(after) || after === COLON ? undefined : before;
}

function skipSpace(bytes: Buffer, from: number): number {
  let at = from;
  while (isSpace(bytes[at])) at++;
  return at;
}

function skipSpaceBack(bytes: Buffer, from: number): number {
  let at = from;
  while (isSpace(bytes[at])) at--;
  return at;
}

export function isLineBreak(byte: number | undefined): boolean {
  return byte === LINE_FEED || byte === RETURN;
}

export function oneOf(characters: string): (byte: number | undefined) => boolean {
  const members = new Uint8Array(256);
  for (const byte of Buffer.from(characters)) members[byte] = 1;
  return (byte) => byte !== undefined && members[byte] === 1;
}
