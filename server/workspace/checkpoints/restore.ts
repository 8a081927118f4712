/** Carries a plan out. Each file is replaced in one step, so after a crash it is either as it was or restored. */

import { constants, type Stats } from "node:fs";
import * as fs from "node:fs/promises";
import { join, posix } from "node:path";
import { KeyedQueue } from "../../common/keyed-queue.ts";
import { forEachPaced, mapPaced, statsOf } from "../disk.ts";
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
  await mapPaced(deletions, (file) => attempt(file, remove(root, examiner, file.path)));

  // The files of one directory are written one at a time, since they share the name of the partial file.
  const queue = new KeyedQueue();
  const made = new Map<string, number>();
  await mapPaced([...writes.entries()], ([number, file]) => {
    const work = async (): Promise<void> => {
      await makeParents(root, file, made);
      await write(root, file, join(staging, String(number)));
    };
    return attempt(file, queue.run(posix.dirname(file.path), work));
  });
  for (const [directory, mode] of [...made].reverse()) await narrow(onDisk(root, directory), mode);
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
      const owner = existing?.isFile() ? existing : await statsOf(onDisk(root, posix.dirname(file.path)));
      const sameGroup = (await keepOwner(partial, owner)) || !existing?.isFile();
      const mode = modeFor(file, existing);
      // Members of another group get no more than everybody does.
      await fs.chmod(partial, sameGroup ? mode : mode & (0o707 | ((mode & 0o7) << 3)));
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

/** A new file belongs to the server's user, who may be root. Resolves with whether the group could be kept. */
async function keepOwner(file: Buffer, owner: Stats | undefined): Promise<boolean> {
  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
  if (!owner || uid === undefined || (owner.uid === uid && owner.gid === gid)) return true;
  return fs.chown(file, uid === 0 ? owner.uid : uid, owner.gid).then(
    () => true,
    () => false,
  );
}

/** @param made Gets the directories that were read-only. They are writable until all their files are in. */
async function makeParents(root: string, { path, parentModes }: PlannedFile, made: Map<string, number>): Promise<void> {
  for (const [depth, parent] of parentsOf(path).entries()) {
    const directory = onDisk(root, parent);
    if ((await statsOf(directory))?.isDirectory()) continue;
    const mode = parentModes[depth] ?? 0o700;
    await fs.mkdir(directory, mode | 0o700).catch(async (error: unknown) => {
      // Another file's write may have made it. A link or a file that has appeared here must not be written through.
      if (!(await statsOf(directory))?.isDirectory()) throw error;
    });
    await keepOwner(directory, await statsOf(onDisk(root, posix.dirname(parent))));
    if ((mode & 0o700) !== 0o700) made.set(parent, mode);
  }
}

async function narrow(directory: Buffer, mode: number): Promise<void> {
  const stats = await statsOf(directory);
  if (stats?.isDirectory()) await fs.chmod(directory, stats.mode & (mode | 0o7000));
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
  const made = new Set<string>();
  await forEachPaced(deletions, ({ path, parentModes }) => {
    for (const [depth, parent] of parentsOf(path).entries()) if (parentModes[depth] === null) made.add(parent);
  });
  const examiner = new Examiner(root);
  // In reverse order, a directory comes after everything inside it.
  for (const directory of [...made].sort().reverse()) {
    if (await examiner.statsOf(directory)) await fs.rmdir(onDisk(root, directory)).catch(() => {});
  }
}
