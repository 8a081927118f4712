/** Puts a hosted session into one of pi's own files, so that pi's `/resume` and `--continue` find it later too. */

import { randomUUID } from "node:crypto";
import { appendFile, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { findPiFiles, piFolderFor, readPiHeader } from "../../../local/pi-sessions.ts";
import { LEAF_MARKER } from "../../../local/pier-entries.ts";

/**
 * If pi already has a file of the session, the missing entries are appended to it. Nothing is ever overwritten, since
 * the file may hold entries that Pier lacks. Resolves with the file's path.
 * @param exported The session, as the server exports it.
 * @param cwd The directory in which pi is to work.
 */
export async function writeSessionFile(exported: string, cwd: string): Promise<string> {
  const [first = "", ...lines] = exported.trimEnd().split("\n");
  const header = { ...(JSON.parse(first) as { id: string; version: number }), cwd };
  const existing = await findFile(header);
  if (existing) {
    await appendFile(existing, missingFrom(await readFile(existing, "utf8"), lines));
    return existing;
  }

  const folder = await piFolderFor(cwd);
  const name = `${new Date().toISOString()}_${header.id}`.replace(/[^\w-]/g, "-");
  const path = join(folder, `${name}.jsonl`);
  await mkdir(folder, { recursive: true });
  await writeFile(path, asText([JSON.stringify(header), ...lines]), { flag: "wx", mode: 0o600 });
  return path;
}

async function findFile({
  id,
  version,
  cwd,
}: {
  id: string;
  version: number;
  cwd: string;
}): Promise<string | undefined> {
  const { files } = await findPiFiles();
  for (const path of files.filter((file) => file.endsWith(`_${id}.jsonl`)).reverse()) {
    const header = await readPiHeader(path);
    if (header?.id === id && header.version === version && header.cwd === cwd) return path;
  }
  return undefined;
}

function missingFrom(file: string, lines: string[]): string {
  const present = file.split("\n").flatMap((line) => idOf(line) ?? []);
  const known = new Set(present);
  const missing = lines.filter((line) => !known.has(idOf(line) ?? ""));
  // pi goes on from a file's last entry, and the server's session from the export's.
  const leaf = idOf(lines.at(-1) ?? "");
  if (leaf !== undefined && leaf !== (idOf(missing.at(-1) ?? "") ?? present.at(-1))) {
    const timestamp = new Date().toISOString();
    missing.push(
      JSON.stringify({ type: "custom", id: randomUUID(), parentId: leaf, timestamp, customType: LEAF_MARKER }),
    );
  }
  return (file.endsWith("\n") ? "" : "\n") + asText(missing);
}

function idOf(line: string): string | undefined {
  try {
    return (JSON.parse(line) as { id?: string }).id;
  } catch {
    return undefined;
  }
}

function asText(lines: string[]): string {
  return lines.map((line) => `${line}\n`).join("");
}
