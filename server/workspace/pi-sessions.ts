/** Lists the session files of the server user's own pi. Files are read only on request, and only at both ends. */

import { createReadStream } from "node:fs";
import { open, stat } from "node:fs/promises";
import { relative, resolve } from "node:path";
import { findPiFiles, readPiHeader } from "../../local/pi-sessions.ts";
import type { Result } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import type { PiSession } from "../../protocol/finding.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { firstBytes } from "../../protocol/text.ts";
import type { Store } from "../store/store.ts";

/**
 * How much is read at each end. The first prompt follows the system prompt, and a name is usually set early or late.
 */
const END_BYTES = 128 * 1024;

interface Found {
  path: string;
  time: number;
}

/** The fields of pi's entries that the list needs. Their types are not trusted. */
interface Line {
  type?: unknown;
  name?: unknown;
  message?: { role?: unknown; content?: unknown };
}

export async function listPiSessions(store: Store, cursor: string | undefined): Promise<Result<"piSessions">> {
  const { directory, files: paths } = await findPiFiles();
  const files = await newestFirst(paths);
  const sessions: PiSession[] = [];
  let index = files.findIndex(({ path }) => relative(directory, path) === cursor) + 1;
  for (; index < files.length && sessions.length < LIMITS.listSessions; index++) {
    const { path, time } = files[index] as Found;
    const glance = await glanceAt(path, store).catch(() => undefined);
    if (glance) sessions.push({ ...glance, file: relative(directory, path), updatedAt: time });
  }
  return { sessions, next: index < files.length ? (sessions.at(-1)?.file ?? null) : null };
}

/** Reads a session file. Refuses any file that `listPiSessions` could not have listed. */
export async function* readPiSession(file: string): AsyncGenerator<Uint8Array> {
  const { directory, files } = await findPiFiles();
  const path = resolve(directory, file);
  const listed = files.includes(path) && (await readPiHeader(path));
  if (!listed) throw new PierError("not_found", "pi has no such session file.");
  yield* createReadStream(path);
}

async function newestFirst(paths: string[]): Promise<Found[]> {
  const found = await Promise.all(
    paths.map(async (path) => {
      const stats = await stat(path).catch(() => undefined);
      return stats?.isFile() ? { path, time: Math.round(stats.mtimeMs) } : [];
    }),
  );
  return found.flat().sort((a, b) => b.time - a.time);
}

/** Undefined for a file that is not a session, or whose session is stored already. */
async function glanceAt(path: string, store: Store): Promise<Omit<PiSession, "file" | "updatedAt"> | undefined> {
  const header = await readPiHeader(path);
  if (!header || (await store.read(String(header.id)))) return undefined;

  const file = await open(path);
  try {
    const linesAt = async (position: number): Promise<Line[]> => {
      const { buffer, bytesRead } = await file.read({ buffer: new Uint8Array(END_BYTES), position });
      return new TextDecoder().decode(buffer.subarray(0, bytesRead)).split("\n").flatMap(parse);
    };
    const { size } = await file.stat();
    const start = await linesAt(0);
    const end = size > END_BYTES ? await linesAt(size - END_BYTES) : [];
    const name = start.concat(end).findLast(({ type }) => type === "session_info")?.name;
    const content = start.find(({ message }) => message?.role === "user")?.message?.content;
    const prompt = Array.isArray(content) ? content.find((part) => part?.type === "text")?.text : content;
    return { name: short(name), preview: short(prompt), cwd: String(header.cwd) };
  } finally {
    await file.close();
  }
}

function parse(text: string): Line | [] {
  try {
    return (JSON.parse(text) as Line | null) ?? [];
  } catch {
    // The read began or ended in the middle of this line.
    return [];
  }
}

function short(text: unknown): string | null {
  return (typeof text === "string" && firstBytes(text.trim(), LIMITS.previewBytes)) || null;
}
