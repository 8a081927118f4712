/** Reads the lines of a JSONL file, and says where it is damaged. */

import { fileTooLarge, PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { paced } from "./pace.ts";

const LINE_FEED = 0x0a;

const NOT_UTF8 = "is not UTF-8 text; save the file as UTF-8";

/** Drops a byte order mark. */
const utf8 = new TextDecoder("utf-8", { fatal: true });

export interface JsonLine {
  /** Counted from 1. */
  number: number;
  json: string;
  value: unknown;
}

/** Skips blank lines. A last line that cannot be read is a write that was cut short, and is dropped with a warning. */
export async function readJsonLines(bytes: AsyncIterable<Uint8Array>, warnings: string[]): Promise<JsonLine[]> {
  const lines: JsonLine[] = [];
  let number = 0;
  let damage: { number: number; reason: string } | undefined;

  await paced(splitLines(bytes), (line) => {
    number++;
    const read = parse(line);
    if (!read) return;
    if (damage) throw badLine(damage.number, damage.reason);
    if (typeof read === "string") damage = { number, reason: read };
    else lines.push({ number, ...read });
  });

  if (damage && lines.length === 0) throw badLine(damage.number, damage.reason);
  // A line that has its line feed was written to the end, so its bytes are not the stump of a character.
  if (damage?.reason === NOT_UTF8 && damage.number < number) throw badLine(damage.number, damage.reason);
  if (damage) warnings.push(`line ${damage.number}, the last, is incomplete and was left out`);
  return lines;
}

export function badLine(number: number, reason: string): PierError {
  return new PierError("bad_file", `line ${number} ${reason}. Nothing was imported.`);
}

/** The line's content, the reason why it cannot be read, or undefined for a blank one. */
function parse(line: Uint8Array): Omit<JsonLine, "number"> | string | undefined {
  try {
    const json = utf8.decode(line).trim();
    return json === "" ? undefined : { json, value: JSON.parse(json) };
  } catch (error) {
    return error instanceof SyntaxError
      ? "is not valid JSON; a session has one JSON object a line, ended by LF or CRLF"
      : NOT_UTF8;
  }
}

/** As bytes, since a torn line can end in the middle of a character. */
async function* splitLines(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let pieces: Uint8Array[] = [];
  let total = 0;
  for await (const chunk of chunks) {
    total += chunk.length;
    if (total > LIMITS.importBytes) throw fileTooLarge();
    let start = 0;
    for (let end = chunk.indexOf(LINE_FEED); end !== -1; end = chunk.indexOf(LINE_FEED, start)) {
      yield Buffer.concat([...pieces, chunk.subarray(start, end)]);
      pieces = [];
      start = end + 1;
    }
    pieces.push(chunk.subarray(start));
  }
  yield Buffer.concat(pieces);
}
