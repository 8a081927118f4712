/** Reads the lines of a JSONL file, and says where it is damaged. */

import { LineSplitter } from "../../../../local/lines.ts";
import { PierError } from "../../../../protocol/errors.ts";
import { badLine, type Damage, repairableLine } from "./damage.ts";
import { type JsonLine, readJson } from "./json-line.ts";
import { paced } from "./pace.ts";
import { holdsRecord } from "./salvage.ts";

const NOT_JSON = "is not valid JSON; a session has one JSON object a line, ended by LF or CRLF";
const NOT_UTF8 = "is not UTF-8 text; save the file as UTF-8";

/** Drops a byte order mark. */
const utf8 = new TextDecoder("utf-8", { fatal: true });

interface Unreadable {
  number: number;
  fault: string;
  bytes: Buffer;
}

/**
 * Skips blank lines. An unreadable last line is taken for a write that was cut short, and is dropped with a warning.
 */
export async function readJsonLines(chunks: AsyncIterable<Uint8Array>, damage: Damage): Promise<JsonLine[]> {
  const lines: JsonLine[] = [];
  let number = 0;
  let unreadable: Unreadable | undefined;

  await paced(splitLines(chunks), (bytes) => {
    number++;
    const read = parse(bytes);
    if (!read) return;
    if (unreadable) throw refusal(unreadable);
    if (typeof read === "string") unreadable = { number, fault: read, bytes };
    else lines.push({ number, ...read });
  });
  if (!unreadable) return lines;

  // A line that ends in a line feed was written in full, so its bad bytes are not a character that was cut short.
  const misencoded = unreadable.fault === NOT_UTF8 && unreadable.number < number;
  if (lines.length === 0 || misencoded) throw refusal(unreadable);
  const advice = (await holdsRecord(unreadable.bytes)) ? "; pier import --repair saves the whole records in it" : "";
  damage.warn(`line ${unreadable.number}, the last, is incomplete and was left out${advice}`);
  return lines;
}

/** If even the first line is not UTF-8, no repair is suggested: converting the file to UTF-8 loses nothing. */
function refusal({ number, fault }: Unreadable): PierError {
  return number === 1 && fault === NOT_UTF8 ? badLine(number, fault) : repairableLine(number, fault);
}

/** Returns the line's content, or the reason why it cannot be read, or undefined for a blank line. */
function parse(line: Uint8Array): Omit<JsonLine, "number"> | string | undefined {
  try {
    return readJson(line, utf8);
  } catch (error) {
    if (error instanceof PierError) throw error;
    return error instanceof SyntaxError ? NOT_JSON : NOT_UTF8;
  }
}

/** The last line that this yields is empty if the file ends with a line feed. */
async function* splitLines(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  const lines = new LineSplitter();
  for await (const chunk of chunks) yield* lines.push(chunk);
  yield lines.take();
}
