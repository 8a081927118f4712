/** Reads the lines of a JSONL file, and says where it is damaged. */

import { CURRENT_SESSION_VERSION, type SessionEntry, type SessionHeader } from "@earendil-works/pi-coding-agent";
import { LineSplitter } from "../../../../local/lines.ts";
import { PierError } from "../../../../protocol/errors.ts";
import { ensureRoom } from "../../../common/heap.ts";
import { outlineOf } from "../outline.ts";
import { paced } from "../pace.ts";
import { badLine, type Damage, repairableLine } from "./damage.ts";
import { type JsonLine, readJson } from "./json-line.ts";
import { holdsRecord } from "./salvage.ts";
import { checkStart } from "./session-header.ts";
import type { Spool } from "./spool.ts";

const NOT_JSON = "is not valid JSON; a session has one JSON object a line, ended by LF or CRLF";
const NOT_UTF8 = "is not UTF-8 text; save the file as UTF-8";

/** Drops a byte order mark. */
const utf8 = new TextDecoder("utf-8", { fatal: true });

interface Unreadable {
  number: number;
  fault: string;
  bytes: Buffer;
}

class SpooledLine implements JsonLine {
  readonly isOutline = true;
  readonly number: number;
  readonly value: unknown;
  readonly cost: number;

  constructor(
    { number, value, cost }: JsonLine,
    private readonly spool: Spool,
    private readonly start: number,
    private readonly length: number,
  ) {
    this.number = number;
    this.value = outlineOf(value as SessionEntry);
    this.cost = cost;
  }

  get json(): string {
    ensureRoom(2 * this.length);
    return utf8.decode(this.spool.read(this.start, this.length)).trim();
  }
}

/**
 * Skips blank lines. An unreadable last line is taken for a write that was cut short, and is dropped with a warning.
 *
 * @param spool Lets the entries stay on disk, unless the file is in an old format. pi migrates those in memory.
 */
export async function readJsonLines(
  chunks: AsyncIterable<Uint8Array>,
  damage: Damage,
  spool: Spool | undefined,
): Promise<JsonLine[]> {
  const lines: JsonLine[] = [];
  let [number, end] = [0, 0];
  let unreadable: Unreadable | undefined;

  function readLine(bytes: Buffer): void {
    const start = end;
    [number, end] = [number + 1, end + bytes.length + 1];
    const read = parse(bytes);
    if (!read) return;
    if (unreadable) throw refusal(unreadable);
    if (typeof read === "string") {
      unreadable = { number, fault: read, bytes };
      return;
    }
    const line = { number, ...read };
    checkStart(lines[0] ?? line, line);
    const staysOnDisk = spool && line.value !== null && isCurrentHeader(lines[0]);
    lines.push(staysOnDisk ? new SpooledLine(line, spool, start, bytes.length) : line);
  }

  const splitter = new LineSplitter();
  for await (const chunk of spool?.keeping(chunks) ?? chunks) await paced(splitter.push(chunk), readLine);
  // This line is empty if the file ends with a line feed.
  readLine(splitter.take());
  if (!unreadable) return lines;

  // A line that ends in a line feed was written in full, so its bad bytes are not a character that was cut short.
  const misencoded = unreadable.fault === NOT_UTF8 && unreadable.number < number;
  if (lines.length === 0 || misencoded) throw refusal(unreadable);
  const advice = (await holdsRecord(unreadable.bytes)) ? "; pier import --repair saves the whole records in it" : "";
  damage.warn(`line ${unreadable.number}, the last, is incomplete and was left out${advice}`);
  return lines;
}

function isCurrentHeader(line: JsonLine | undefined): boolean {
  const header = line?.value as SessionHeader | null | undefined;
  return header?.type === "session" && header.version === CURRENT_SESSION_VERSION;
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
