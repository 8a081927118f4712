/** Carries a plan out. Each file is replaced in one step, so after a crash it is either as it was or restored. */

import { constants, type Stats } from "node:fs";
import * as fs from "node:fs/promises";
import { join, posix } from "node:path";
import { statsOf } from "../disk.ts";
import { nulSeparated, onDisk, parentsOf, toText } from "../git/paths.ts";
import { Examiner } from "./examine.ts";
import type { PlannedFile } from "./plan.ts";
import { EXECUTABLE_MODE, LINK_MODE } from "./spans.ts";
import { gitIn, PARTIAL_FILE, type Place } from "./store.ts";

export interface Failure {
  path: string;
  /** The system's code, such as "EACCES". */
  reason: string;
}

/** One file's failure does not stop the others. Blocked files must have been left out. */
export async function restoreFiles({ root, store }: Place, files: PlannedFile[]): Promise<Failure[]> {
  const deletions = files.filter(({ target }) => target === null);
  const writes = files.filter(({ target }) => target !== null);
  const staging = await stage(store, writes);

  const failures: Failure[] = [];
  const attempt = ({ path }: PlannedFile, action: Promise<void>): Promise<unknown> =>
    action.catch(({ code, message }: NodeJS.ErrnoException) =>
      failures.push({ path: toText(path), reason: code ?? message }),
    );
  const examiner = new Examiner(root);
  for (const file of deletions) await attempt(file, remove(root, examiner, file.path));
  for (const [number, file] of writes.entries()) await attempt(file, write(root, file, join(staging, String(number))));
  await removeNewDirectories(root, deletions);
  await fs.rm(staging, { recursive: true, force: true });
  return failures;
}

/** Has git write every file into the store first, so that a damaged store is noticed before anything is touched. */
async function stage(store: string, writes: PlannedFile[]): Promise<string> {
  const directory = join(store, "scratch");
  await fs.rm(directory, { recursive: true, force: true });
  await fs.mkdir(directory);
  if (writes.length === 0) return directory;
  const git = gitIn(store, { directory, index: "scratch/index" });
  const input = nulSeparated(writes.map(({ target }, number) => `${target}\t${number}`));
  await git.text(["update-index", "-z", "--index-info"], { input });
  await git.text(["-c", "core.symlinks=false", "checkout-index", "--all"]);
  return directory;
}

async function remove(root: string, examiner: Examiner, path: string): Promise<void> {
  if (await examiner.statsOf(path)) await fs.unlink(onDisk(root, path));
}

/** @param source Holds the file's content, or the link's target. */
async function write(root: string, file: PlannedFile, source: string): Promise<void> {
  await makeParents(root, file);
  const destination = onDisk(root, file.path);
  const existing = await statsOf(destination);
  if (existing?.isDirectory()) await removeEmptyTree(root, file.path);

  const partial = onDisk(root, posix.join(posix.dirname(file.path), PARTIAL_FILE));
  await fs.rm(partial, { force: true });
  try {
    if (file.target?.startsWith(LINK_MODE)) {
      await fs.symlink(await fs.readFile(source), partial);
    } else {
      // The copy is made with the source's permissions, so it is private until it is whole.
      await fs.chmod(source, 0o600);
      await fs.copyFile(source, partial, constants.COPYFILE_EXCL);
      await fs.chmod(partial, modeFor(file, existing));
    }
    await fs.rename(partial, destination);
  } catch (error) {
    await fs.rm(partial, { force: true });
    throw error;
  }
}

/** Nobody gains a right that they lacked either at the checkpoint or just now, except to execute what they can read. */
function modeFor({ mode, target }: PlannedFile, existing: Stats | undefined): number {
  const readAndWrite = mode & 0o666 & (existing?.isFile() ? existing.mode : 0o666);
  const readersExecute = mode & ((readAndWrite & 0o444) >> 2);
  return readAndWrite | readersExecute | (target?.startsWith(EXECUTABLE_MODE) ? 0o100 : 0);
}

async function makeParents(root: string, { path, parentModes }: PlannedFile): Promise<void> {
  for (const [depth, parent] of parentsOf(path).entries()) {
    const directory = onDisk(root, parent);
    if ((await statsOf(directory))?.isDirectory()) continue;
    // This fails if a link or a file has appeared here since the plan was made, so nothing is written through a link.
    await fs.mkdir(directory, (parentModes[depth] ?? 0o700) | 0o700);
  }
}

/** Fails if the directory holds any file. */
async function removeEmptyTree(root: string, directory: string): Promise<void> {
  await fs.rm(onDisk(root, `${directory}/${PARTIAL_FILE}`), { force: true });
  for (const entry of await fs.readdir(onDisk(root, directory), { withFileTypes: true, encoding: "latin1" })) {
    if (entry.isDirectory()) await removeEmptyTree(root, `${directory}/${entry.name}`);
  }
  await fs.rmdir(onDisk(root, directory));
}

/** Removes the directories that were made for the deleted files, if they are now empty. */
async function removeNewDirectories(root: string, deletions: PlannedFile[]): Promise<void> {
  const made = deletions.flatMap(({ path, parentModes }) =>
    parentsOf(path).filter((_, depth) => parentModes[depth] === null),
  );
  const examiner = new Examiner(root);
  // In reverse order, a directory comes after everything inside it.
  for (const directory of [...new Set(made)].sort().reverse()) {
    if (await examiner.statsOf(directory)) await fs.rmdir(onDisk(root, directory)).catch(() => {});
  }
}
