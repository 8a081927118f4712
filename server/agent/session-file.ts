/**
 * Reads and checks one of pi's session files.
 *
 * pi's own reader will not do: it rewrites old formats in place, silently loses the history before a corrupt line,
 * and runs out of memory on a cycle.
 */

import {
  CURRENT_SESSION_VERSION,
  type FileEntry,
  migrateSessionEntries,
  type SessionEntry,
  type SessionHeader,
} from "@earendil-works/pi-coding-agent";
import { PierError } from "../../protocol/errors.ts";
import { label } from "./blocks.ts";
import { badLine, type JsonLine, readJsonLines } from "./jsonl.ts";
import { paced } from "./pace.ts";

/** What pi allows, within the length of an id on the wire. */
const SESSION_ID = /^[A-Za-z0-9][\w.-]{0,199}$/;
const ENTRY_ID = /^[^\p{Cc}\p{Cs}]{1,100}$/u;

export interface FiledEntry {
  line: number;
  entry: SessionEntry;
  /** The line as it was written. Undefined if migration has changed the entry. */
  json: string | undefined;
}

export interface ParsedFile {
  header: SessionHeader;
  /** In the current format, with every parent before its children. */
  entries: FiledEntry[];
  /** The last line's entry, which is where pi would go on. */
  leaf: string | null;
  warnings: string[];
}

export async function parseSessionFile(bytes: AsyncIterable<Uint8Array>): Promise<ParsedFile> {
  const warnings: string[] = [];
  const [first, ...rest] = await readJsonLines(bytes, warnings);
  if (!first) throw new PierError("bad_file", "The file is empty.");
  const header = checkHeader(first);
  const current = header.version === CURRENT_SESSION_VERSION;

  const all = rest.map((line) => checkEntry(line, header));
  migrateSessionEntries([header, ...all]);

  const byId = new Map<string, FiledEntry>();
  let leaf: string | null = null;
  await paced(rest, ({ number: line, json, value }) => {
    const entry = value as FileEntry;
    // Early versions of pi repeated the header when they reopened a file.
    if (entry.type === "session") return;
    if (typeof entry.id !== "string" || !ENTRY_ID.test(entry.id)) throw badLine(line, "has no usable id");

    const twin = byId.get(entry.id);
    if (twin && twin.json !== json) throw badLine(line, `has the same id as line ${twin.line}`);
    if (twin) {
      warnings.push(`line ${line} repeats line ${twin.line} and was left out`);
    } else {
      byId.set(entry.id, { line, entry, json: current ? json : undefined });
      leaf = entry.id;
    }
  });
  return { header, entries: await parentsFirst(byId), leaf, warnings };
}

function checkHeader({ number, value }: JsonLine): SessionHeader {
  const header = value as Partial<SessionHeader> | null;
  if (header?.type !== "session") throw badLine(number, "is not the header of a pi session");

  const { version = 1, id, cwd } = header;
  if (!Number.isInteger(version) || version < 1) throw badLine(number, "has no usable format number");
  if (version > CURRENT_SESSION_VERSION) {
    throw badLine(
      number,
      `says format ${version}, and this release reads 1 to ${CURRENT_SESSION_VERSION}; upgrade Pier`,
    );
  }
  if (typeof id !== "string" || !SESSION_ID.test(id)) throw badLine(number, "has no usable session id");
  if (typeof cwd !== "string" || !/^[^\0]{0,4096}$/.test(cwd)) throw badLine(number, "has no usable cwd");
  return header as SessionHeader;
}

/** Only what pi itself cannot do without. Entries of unknown types are kept. */
function checkEntry({ number, value }: JsonLine, header: SessionHeader): FileEntry {
  const entry = value as FileEntry | null;
  if (typeof entry?.type !== "string") throw badLine(number, "is not an entry: it has no type");
  if (entry.type === "session" && entry.id !== header.id) {
    throw badLine(number, "starts another session; give each session its own file");
  }
  if (entry.type === "message" && typeof entry.message?.role !== "string") throw badLine(number, "has no message");
  return entry;
}

async function parentsFirst(byId: Map<string, FiledEntry>): Promise<FiledEntry[]> {
  const ordered = new Set<FiledEntry>();
  await paced(byId.values(), (start) => {
    const ancestry = new Set<FiledEntry>();
    for (let next: FiledEntry | undefined = start; next && !ordered.has(next); next = parentOf(next, byId)) {
      if (ancestry.has(next)) throw badLine(next.line, "is its own ancestor: its parents form a cycle");
      ancestry.add(next);
    }
    for (const filed of [...ancestry].reverse()) ordered.add(filed);
  });
  return [...ordered];
}

function parentOf({ entry, line }: FiledEntry, byId: Map<string, FiledEntry>): FiledEntry | undefined {
  if (!entry.parentId) return undefined;
  const parent = byId.get(entry.parentId);
  if (!parent) throw badLine(line, `names a parent that is not in the file, ${label(entry.parentId)}`);
  return parent;
}
