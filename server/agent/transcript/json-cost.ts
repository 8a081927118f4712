/** Estimates the heap that a JSON text will need. Length is a poor guide: `[{},{},…]` needs twenty times its length. */

import { ensureRoom } from "../../common/heap.ts";
import { BACKSLASH, COLON, COMMA, OPEN_BRACE, OPEN_BRACKET, QUOTE } from "../../common/json-characters.ts";

/** One such character makes V8 use two bytes for every character of a string. */
const BEYOND_LATIN_1 = /[\u0100-\uffff]|\\u(?!00)/;

/** The heap for an object, an array or a string, including its slot in its container. */
const VALUE_BYTES = 48;

/** The heap for a key. A unique key also costs a hidden class, and writing a key out costs several strings. */
const KEY_BYTES = 160;

/** An item's search text is made by replacing each escape, and each replacement leaves two pieces of text. */
const ESCAPE_BYTES = 48;

/** Even the costliest JSON of this length fits in the share of the heap that `ensureRoom` leaves free. */
const SHORT_LENGTH = 16 * 1024;

/** In bytes of heap. */
export interface JsonCost {
  parse: number;
  /** The cost of writing the value as JSON again, or of making an item from it. */
  write: number;
  /** The cost of putting the value in a request to a model. pi clones the value first. */
  send: number;
}

/**
 * Like `JSON.parse`, but throws `too_large` where that would fill the heap. A short text gets no `cost`, since working it
 * out would take as long as parsing. Its length is counted instead, so that the heap is looked at every few megabytes.
 */
export function parseIfItFits<Value>(json: string): { value: Value; cost: JsonCost | undefined } {
  const cost = json.length < SHORT_LENGTH ? undefined : costOf(json);
  ensureRoom(cost?.parse ?? json.length);
  return { value: JSON.parse(json) as Value, cost };
}

/** The cost of a value whose text was too short for `parseIfItFits` to give one. */
export function costOfShort(value: unknown): JsonCost {
  try {
    return costOf(JSON.stringify(value));
  } catch {
    // `JSON.parse` reads any depth of nesting, but `JSON.stringify` runs out of stack.
    return costOf("[".repeat(SHORT_LENGTH));
  }
}

function costOf(json: string): JsonCost {
  let values = 0;
  let keys = 0;
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(json, at);
    else if (code === COLON) keys++;
    else if (code === COMMA || code === OPEN_BRACE || code === OPEN_BRACKET) values++;
  }
  const text = json.length * (BEYOND_LATIN_1.test(json) ? 2 : 1);
  const copy = text + values * VALUE_BYTES;
  const parse = copy + keys * KEY_BYTES;
  return { parse, write: parse + copy + escapesIn(json) * ESCAPE_BYTES, send: copy + text };
}

function escapesIn(json: string): number {
  let escapes = 0;
  for (let at = json.indexOf("\\"); at !== -1; at = json.indexOf("\\", at + 2)) escapes++;
  return escapes;
}

/** Returns the index of the closing quote, or the length of the text if the string is never closed. */
function closingQuote(json: string, opening: number): number {
  for (let at = json.indexOf('"', opening + 1); at !== -1; at = json.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (json.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return json.length;
}
