/** Works out what it takes to reverse the changes between pairs of checkpoints. */

import { mkdir, rm, writeFile } from "node:fs/promises";
import { devNull } from "node:os";
import { dirname, join } from "node:path";
import { forEachPaced } from "../disk.ts";
import { BYTE_ORDER_MARK, BYTES, nulSeparated, parentsOf, toBytePath, toText } from "../git/paths.ts";
import { type Checkpoint, type Details, detailsOf, gitIn } from "./store.ts";
import { isIgnoreFile } from "./take.ts";

/** The directory before and after one step, such as a turn. */
export interface Span {
  before: Checkpoint;
  after: Checkpoint;
  /** Somebody else may have made some of these changes. */
  uncertain?: boolean | undefined;
  /** The step set out to change only these paths, so any other change is somebody else's. */
  only?: string[] | undefined;
}

/** A file's content and kind, as git's mode, a space and the id of its blob. Null if there is no such file. */
export type Version = string | null;

/** How one path is to be restored. */
export interface Reversal {
  path: string;
  target: Version;
  /** The permissions that the target had. */
  mode: number;
  /** The permissions of the directories above it at that time, the outermost first. Null for one that did not exist. */
  parentModes: (number | null)[];
  /** What the last span left there. */
  expected: Version;
  /** The path was changed between two of the spans. */
  changedBetween: boolean;
  uncertain: boolean;
}

export interface Difference {
  path: string;
  from: Version;
  to: Version;
}

export const LINK_MODE = "120000";
export const EXECUTABLE_MODE = "100755";
const ABSENT_MODE = "000000";

/** Each path goes back to how the first span that changed it found it. `spans` are in the order of time. */
export async function reversalsOf(store: string, spans: Span[]): Promise<Reversal[]> {
  const reversals = new Map<string, Reversal>();
  for (const span of spans) {
    const [before, after] = [await detailsOf(store, span.before), await detailsOf(store, span.after)];
    const modeOf = modesIn(before);
    const directoryModes = new Map(before.directoryModes);
    const uncertain = span.uncertain ?? false;
    const only = span.only && new Set(span.only);

    const changed = await withoutUncovered(store, span, before, after);
    await forEachPaced([...changed, ...(await onlyWidened(store, span, before, after))], ({ path, from, to }) => {
      const earlier = reversals.get(path);
      if (only && !only.has(path)) return;
      if (earlier) {
        earlier.changedBetween ||= earlier.expected !== from;
        earlier.uncertain ||= uncertain;
        earlier.expected = to;
        return;
      }
      const mode = modeOf(path, from);
      const parentModes = parentsOf(path).map((parent) => directoryModes.get(parent) ?? null);
      reversals.set(path, { path, target: from, mode, parentModes, expected: to, changedBetween: false, uncertain });
    });
  }
  return [...reversals.values()];
}

/** Calls `visit` for each file of a checkpoint. */
export async function forEachFile(
  store: string,
  { tree }: Checkpoint,
  visit: (path: string, version: string) => void,
): Promise<void> {
  for await (const records of gitIn(store).records(["ls-tree", "-r", "-z", "--full-tree", tree], BYTES)) {
    for (const record of records) {
      const tab = record.indexOf("\t");
      visit(record.slice(tab + 1), record.slice(0, tab).replace(" blob", ""));
    }
  }
}

export async function differencesIn(store: string, { before, after }: Span): Promise<Difference[]> {
  const differences: Difference[] = [];
  if (before.tree === after.tree) return differences;
  for await (const [header = "", path = ""] of gitIn(store).groups(
    ["diff-tree", "-r", "-z", before.tree, after.tree],
    2,
    BYTES,
  )) {
    const [fromMode, toMode, fromId, toId] = header.slice(1).split(" ");
    const from = fromMode === ABSENT_MODE ? null : `${fromMode} ${fromId}`;
    differences.push({ path, from, to: toMode === ABSENT_MODE ? null : `${toMode} ${toId}` });
  }
  return differences;
}

/** Gives the permissions that a file had at a checkpoint. */
export function modesIn({ fileModes, usualMode }: Details): (path: string, version: Version) => number {
  const unusual = new Map(fileModes);
  return (path, version) => unusual.get(path) ?? (version?.startsWith(EXECUTABLE_MODE) ? usualMode : usualMode & 0o666);
}

/** Whether `mode` lets anybody read or write who could not before. */
export function isWider(mode: number, before: number): boolean {
  return (mode & ~before & 0o666) !== 0;
}

/** The files that are the same in both trees, and that the span opened to more people. */
async function onlyWidened(store: string, span: Span, before: Details, after: Details): Promise<Difference[]> {
  if (span.before.details === span.after.details) return [];
  const [was, is] = [modesIn(before), modesIn(after)];
  const unusual = [...before.fileModes, ...after.fileModes].map(([path]) => path);
  const widened = new Set(unusual.filter((path) => isWider(is(path, null), was(path, null))));
  if (widened.size === 0) return [];
  for (const { path } of await differencesIn(store, span)) widened.delete(path);
  const found: Difference[] = [];
  await forEachFile(store, span.before, (path, version) => {
    if (widened.has(path)) found.push({ path, from: version, to: version });
  });
  return found;
}

/** A file that `before` left out may have existed all the same, so it must not be taken for a new file and deleted. */
async function withoutUncovered(store: string, span: Span, before: Details, after: Details): Promise<Difference[]> {
  const differences = await differencesIn(store, span);
  const omitted = new Set(before.omitted.map(([path]) => path));
  const wasOmitted = (path: string): boolean =>
    omitted.size > 0 && (omitted.has(path) || parentsOf(path).some((parent) => omitted.has(`${parent}/`)));
  // A step that names its paths has made sure that both checkpoints hold them, ignored or not.
  const mayHaveBeenIgnored = before.rulesVersion !== after.rulesVersion && !span.only;
  const added = mayHaveBeenIgnored ? differences.filter(({ from }) => from === null).map(({ path }) => path) : [];
  const ignored = added.length === 0 ? new Set() : await ignoredAt(store, span.before, before, added);
  return differences.filter(({ path, from }) => from !== null || !(wasOmitted(path) || ignored.has(path)));
}

/** Asks git which of `paths` a checkpoint's rules ignored, in a directory that holds nothing but those rules. */
async function ignoredAt(store: string, at: Checkpoint, { rules }: Details, paths: string[]): Promise<Set<string>> {
  const files = new Map(rules.files);
  const blobs = new Map<string, string>();
  await forEachFile(store, at, (path, version) => {
    if (isIgnoreFile(path)) blobs.set(rules.prefix + toText(path), blobOf(version));
  });
  for (const [path, blob] of blobs) files.set(path, await gitIn(store).text(["cat-file", "blob", blob], BYTES));
  // The repository's own rules rank just below those of its top directory, whose file may begin with a byte order mark.
  files.set(".gitignore", `${rules.exclude}\n${files.get(".gitignore")?.replace(BYTE_ORDER_MARK, "") ?? ""}`);

  const directory = join(store, "scratch");
  await rm(directory, { recursive: true, force: true });
  for (const [path, text] of files) {
    await mkdir(dirname(join(directory, path)), { recursive: true });
    await writeFile(join(directory, path), text, "latin1");
  }
  // Without the dot, git would read a name that starts with a colon as a special pattern.
  const prefix = `./${toBytePath(rules.prefix)}`;
  const input = nulSeparated(paths.filter((path) => !isIgnoreFile(path)).map((path) => prefix + path));
  const command = ["-c", `core.excludesFile=${devNull}`, "check-ignore", "--no-index", "-z", "--stdin"];
  const ignored = await gitIn(store, { directory }).list(command, { ...BYTES, input, acceptStatus1: true });
  return new Set(ignored.map((path) => path.slice(prefix.length)));
}

export function blobOf(version: string): string {
  return version.slice(version.indexOf(" ") + 1);
}
