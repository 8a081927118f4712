/** Reads every record that can be read in a damaged session file, and says what it left out or joined. */

import { isUtf8 } from "node:buffer";
import { buffer } from "node:stream/consumers";
import { LINE_FEED } from "../../../common/json-characters.ts";
import { paced } from "../pace.ts";
import type { Damage } from "./damage.ts";
import { type JsonLine, readJson } from "./json-line.ts";
import { type FoundObject, findObjects, isLineBreak, oneOf } from "./json-objects.ts";

const isBlank = oneOf(" \t\r\n\ufeff");

/** Puts U+FFFD in place of bytes that are not UTF-8. */
const utf8 = new TextDecoder();

/** pi writes these two fields side by side, so what is left of a record often still says where it belonged. */
const ID_AND_PARENT = /"id": ?"([^"\\]+)", ?"parentId": ?(?:null|"([^"\\]+)")/;
const PARENT_KEY = Buffer.from('"parentId"');
/** How many bytes to read on each side of `PARENT_KEY`. It is enough for the longest id. */
const AROUND_KEY_BYTES = 120;

export interface Salvaged {
  lines: JsonLine[];
  /** Maps the id of a record that could not be read to its parent's id. */
  lostParents: Map<string, string | null>;
}

interface Fields {
  type?: unknown;
  id?: unknown;
  parentId?: unknown;
  timestamp?: unknown;
}

interface Candidate extends FoundObject, Omit<JsonLine, "number"> {
  value: Fields;
}

export async function salvage(chunks: AsyncIterable<Uint8Array>, damage: Damage): Promise<Salvaged> {
  const bytes = await buffer(chunks);
  const lineAt = lineCounter(bytes);
  const lines: JsonLine[] = [];
  const leftOut: Buffer[] = [];
  let position = 0;

  const skipTo = (end: number): void => {
    const gap = bytes.subarray(position, end);
    const first = gap.findIndex((byte) => !isBlank(byte));
    if (first === -1) return;
    const last = gap.findLastIndex((byte) => !isBlank(byte));
    const where = nameLines(lineAt(position + first), lineAt(position + last));
    damage.warn(`${where}: left out ${last - first + 1} bytes that are not a whole record`);
    leftOut.push(gap);
  };

  let previousLine = 0;
  await paced(await findRecords(bytes), ({ start, end, json, value, cost }) => {
    skipTo(start);
    const [number, lastLine] = [lineAt(start), lineAt(end)];
    if (number === previousLine) damage.warn(`line ${number}: separated two records that had run together`);
    if (lastLine > number) damage.warn(`${nameLines(number, lastLine)}: joined the parts of one record`);
    if (!isUtf8(withoutLineBreaks(bytes.subarray(start, end)))) {
      damage.warn(`line ${number}: replaced bytes that are not UTF-8 with U+FFFD`);
    }
    lines.push({ number, json, value, cost });
    [position, previousLine] = [end, lastLine];
  });
  skipTo(bytes.length);
  return { lines, lostParents: await parentsNamedIn(leftOut) };
}

/** Whether a repair would find any record in these bytes. */
export async function holdsRecord(bytes: Buffer): Promise<boolean> {
  return (await findRecords(bytes)).length > 0;
}

async function findRecords(bytes: Buffer): Promise<Candidate[]> {
  const candidates: Candidate[] = [];
  await paced(findObjects(bytes), (found) => {
    const candidate = found && readCandidate(bytes, found);
    if (candidate) candidates.push(candidate);
  });
  return candidates.some(({ maybeNested }) => maybeNested) ? withoutNested(candidates) : candidates;
}

function readCandidate(bytes: Buffer, found: FoundObject): Candidate | undefined {
  const text = withoutLineBreaks(bytes.subarray(found.start, found.end));
  // This check avoids a parse, which is especially costly when it fails.
  if (!text.includes('"type"')) return undefined;
  try {
    const read = readJson(text, utf8);
    const value = read?.value as Fields;
    // The parts of a message also have a `type`, but they have none of an entry's other fields.
    const likeEntry = found.alone || typeof value.timestamp === "string" || "parentId" in value;
    return read && typeof value.type === "string" && likeEntry ? { ...found, ...read, value } : undefined;
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/**
 * An entry can hold copies of entries, such as those of a child run. So an object that may be nested counts only if a
 * later record names it as its parent, and no other record has its id.
 */
async function withoutNested(candidates: Candidate[]): Promise<Candidate[]> {
  const certain = new Set<unknown>();
  await paced(candidates, ({ value, maybeNested }) => {
    if (!maybeNested) certain.add(value.id);
  });

  const missing = new Set<unknown>();
  const records: Candidate[] = [];
  await paced(candidates.toReversed(), (candidate) => {
    const { id, parentId } = candidate.value;
    if (candidate.maybeNested && !missing.delete(id)) return;
    records.push(candidate);
    if (typeof parentId === "string" && !certain.has(parentId)) missing.add(parentId);
  });
  return records.reverse();
}

async function parentsNamedIn(gaps: Buffer[]): Promise<Salvaged["lostParents"]> {
  const parents: Salvaged["lostParents"] = new Map();
  await paced(aroundParentKeys(gaps), (text) => {
    const [, id, parent = null] = ID_AND_PARENT.exec(text) ?? [];
    if (id !== undefined) parents.set(id, parent);
  });
  return parents;
}

function* aroundParentKeys(gaps: Buffer[]): Generator<string> {
  for (const gap of gaps) {
    let previous = 0;
    for (let at = gap.indexOf(PARENT_KEY); at !== -1; at = gap.indexOf(PARENT_KEY, at + 1)) {
      yield gap.toString("utf8", Math.max(previous, at - AROUND_KEY_BYTES), at + AROUND_KEY_BYTES);
      previous = at;
    }
  }
}

function withoutLineBreaks(bytes: Buffer): Buffer {
  if (!bytes.includes("\n") && !bytes.includes("\r")) return bytes;
  // Avoid `filter`, which collects the bytes that it keeps on the heap.
  const joined = Buffer.allocUnsafe(bytes.length);
  let length = 0;
  for (const byte of bytes) if (!isLineBreak(byte)) joined[length++] = byte;
  return joined.subarray(0, length);
}

/** Returns a function that gives the line number of a byte. Call that function with positions in ascending order. */
function lineCounter(bytes: Buffer): (position: number) => number {
  let line = 1;
  let counted = 0;
  return (position) => {
    for (; counted < position; counted++) if (bytes[counted] === LINE_FEED) line++;
    return line;
  };
}

function nameLines(first: number, last: number): string {
  return first === last ? `line ${first}` : `lines ${first} to ${last}`;
}
