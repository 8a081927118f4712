/**
 * Reads and checks one of pi's session files, and repairs it if asked. A repair never changes the file itself.
 *
 * pi's own reader is not used: it rewrites old formats in place, silently loses the history before a corrupt line, and
 * runs out of memory on a cycle.
 */

import {
  CURRENT_SESSION_VERSION,
  type FileEntry,
  migrateSessionEntries,
  type SessionEntry,
  type SessionHeader,
} from "@earendil-works/pi-coding-agent";
import { fileTooLarge } from "../../../../protocol/errors.ts";
import { LIMITS } from "../../../../protocol/limits.ts";
import { ensureRoom } from "../../../common/heap.ts";
import { paced } from "../pace.ts";
import { Ancestry } from "./ancestry.ts";
import { badLine, Damage } from "./damage.ts";
import { type ImportedEntry, idFrom, renamed, replaceEntry } from "./imported-entry.ts";
import type { JsonLine } from "./json-line.ts";
import { readJsonLines } from "./jsonl.ts";
import { hideResultsOfLostCalls } from "./lost-calls.ts";
import { type Salvaged, salvage } from "./salvage.ts";
import { takeHeader } from "./session-header.ts";
import type { Spool } from "./spool.ts";

const ENTRY_ID = /^[^\p{Cc}\p{Cs}]{1,100}$/u;

/** The heap that pi's migration adds to each entry of format 1. pi migrates all the entries in one step. */
const MIGRATION_BYTES = 150;

export interface ParsedFile {
  header: SessionHeader;
  /** In the current format, with every parent before its children. */
  entries: ImportedEntry[];
  /** The id of the last line's entry, which is where pi would continue. */
  leaf: string | null;
  warnings: string[];
}

/** @param spool Keeps the entries' content out of memory, except in a repair. It must stay open while they are used. */
export async function parseSessionFile(
  chunks: AsyncIterable<Uint8Array>,
  repair: boolean,
  spool?: Spool,
): Promise<ParsedFile> {
  const damage = new Damage(repair);
  const { lines, lostParents } = await readRecords(withinLimit(chunks), damage, spool);
  const header = takeHeader(lines, damage);
  const { version = 1 } = header;

  const sound: JsonLine[] = [];
  await paced(lines, (line) => {
    const fault = faultOf(line, header);
    if (!fault) return void sound.push(line);
    damage.found(line.number, fault, "it was left out");
    const { id, parentId } = line.value as SessionEntry;
    lostParents.set(id, parentId);
  });
  if (version === 1) ensureRoom(sound.length * MIGRATION_BYTES);
  migrateSessionEntries([header, ...sound.map(({ value }) => value as FileEntry)]);

  const { byId, leaf } = await identify(sound, version === CURRENT_SESSION_VERSION, damage);
  const tree = { entries: await new Ancestry(byId, lostParents, damage).parentsFirst(), leaf };
  // An undamaged file must give the same session whether or not a repair was asked for.
  const repaired = repair && damage.warnings.length > 0;
  return { header, ...(repaired ? await hideResultsOfLostCalls(tree, damage) : tree), warnings: damage.warnings };
}

async function* withinLimit(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let total = 0;
  for await (const chunk of chunks) {
    total += chunk.length;
    if (total > LIMITS.importBytes) throw fileTooLarge();
    yield chunk;
  }
}

async function readRecords(chunks: AsyncIterable<Uint8Array>, damage: Damage, spool?: Spool): Promise<Salvaged> {
  if (damage.repairing) return salvage(chunks, damage);
  return { lines: await readJsonLines(chunks, damage, spool), lostParents: new Map() };
}

/** Checks only the fields that pi itself needs. Entries of unknown types are kept. */
function faultOf({ number, value }: JsonLine, header: SessionHeader): string | undefined {
  const entry = value as FileEntry | null;
  if (typeof entry?.type !== "string") return "is not an entry: it has no type";
  if (entry.type === "session" && entry.id !== header.id) {
    throw badLine(number, "starts another session; give each session its own file");
  }
  if (entry.type === "message" && typeof entry.message?.role !== "string") return "has no message";
  return undefined;
}

/**
 * Gives each entry a unique id, and leaves out exact repeats.
 *
 * @param verbatim Whether the lines can be stored exactly as they were written. After a migration they cannot.
 */
async function identify(
  lines: JsonLine[],
  verbatim: boolean,
  damage: Damage,
): Promise<{ byId: Map<string, ImportedEntry>; leaf: string | null }> {
  const byId = new Map<string, ImportedEntry>();
  const sources = new Map<string, JsonLine>();
  /** If an id is reused, later references to it mean the later entry, as they do in pi. */
  const newIds = new Map<string, string>();
  let leaf: string | null = null;

  await paced(lines, (source) => {
    const { number: line, cost } = source;
    const entry = source.value as FileEntry;
    // Early versions of pi repeated the header when they reopened a file.
    if (entry.type === "session") return;

    const usable = typeof entry.id === "string" && ENTRY_ID.test(entry.id);
    const holder = sources.get(entry.id);
    const reused = holder !== undefined && holder.json !== source.json;
    const id = usable && !reused ? entry.id : idFrom(source.json);
    const twin = sources.get(id);
    if (twin) return damage.warn(`line ${line} repeats line ${twin.number} and was left out`);
    if (!usable && typeof entry.timestamp !== "string")
      return damage.found(line, "has no usable id", "it was left out");
    if (!usable) damage.found(line, "has no usable id", "it was given one");
    if (reused) damage.found(line, `has the same id as line ${holder.number}`, "it was given another");

    const filed = { line, entry, source: verbatim ? source : undefined, cost };
    if (newIds.size > 0) replaceEntry(filed, renamed(entry, newIds.get.bind(newIds)));
    if (id !== entry.id) {
      const { parentId = leaf } = filed.entry;
      replaceEntry(filed, { ...filed.entry, id, parentId });
      if (entry.id) newIds.set(entry.id, id);
    }
    byId.set(id, filed);
    sources.set(id, source);
    leaf = id;
  });
  return { byId, leaf };
}
