/**
 * Removes the files in which pi has saved a session's long tool output.
 *
 * pi puts these files in the system's temporary folder, and keeps no list of them. So the session's entries are
 * searched for paths that follow one of pi's labels, and whose file names have pi's form.
 */

import { lstat, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { NewSession } from "../../common/entries.ts";
import { paced } from "../transcript/pace.ts";

/** The labels that pi puts before such a path. A path with no label, as in a listing, may be another session's file. */
const LABELS = ['"fullOutputPath":"', "Full output: ", "saved to "];
const NAME = /^pi-[a-z]{1,20}-[0-9a-f]{16}\.\w{1,10}/;
const LONGEST_NAME = 64;

export async function removeOutputFiles(session: NewSession, entries: AsyncIterable<string[]>): Promise<void> {
  const names = new Set<string>();
  await paced(entries, (batch) => {
    for (const json of batch) for (const name of namesIn(json)) names.add(name);
  });
  for (const name of names) {
    const path = join(tmpdir(), name);
    const stats = await lstat(path).catch(() => undefined);
    // A file that is older than this session belongs to the session that this one was forked from.
    if (stats?.isFile() && stats.mtimeMs >= session.createdAt) await rm(path, { force: true });
  }
}

function* namesIn(json: string): Generator<string> {
  const folder = JSON.stringify(join(tmpdir(), "/")).slice(1, -1);
  for (let at = json.indexOf(folder); at !== -1; at = json.indexOf(folder, at + 1)) {
    if (!LABELS.some((label) => json.endsWith(label, at))) continue;
    const start = at + folder.length;
    const name = NAME.exec(json.slice(start, start + LONGEST_NAME))?.[0];
    if (name) yield name;
  }
}
