/**
 * Takes a checkpoint of a directory.
 *
 * The store's index remembers each file's time stamps, so only what has changed is read. A checkpoint works on a copy of
 * that index, and then names the copy in the state file. So a crash at any point leaves the last state whole, and no lock.
 */

import { rm, statfs } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { newId } from "../../common/ids.ts";
import { forEachPaced, mapPaced, readJson, writeJson } from "../disk.ts";
import { BYTES, nulSeparated, parentsOf } from "../git/paths.ts";
import type { Git } from "../git/process.ts";
import { copyKeepingTime, pathspecs } from "../git/repository.ts";
import { Examiner, type Finding } from "./examine.ts";
import { isCurrent, type Project, readProject } from "./project.ts";
import { type Checkpoint, type Details, gitIn, type Omission, type Place, saveDetails, usualModeIn } from "./store.ts";

/**
 * git compares time stamps in whole seconds, and some file systems keep them in steps of two. A file that changed this
 * recently could change again unnoticed, so the next checkpoint reads it again.
 */
const RECENT_MS = 2000;

const STATE_FILE = "state.json";

/** A `.gitignore` is stored even if it ignores itself, so that a checkpoint holds the rules that it was taken under. */
const IGNORE_RULES = ["--exclude-standard", "--exclude=!.gitignore"];

/** What one checkpoint leaves for the next. */
export interface State {
  project: Project;
  /** The name of the index that matches `checkpoint`. Absent until a file has been stored. */
  index?: string | undefined;
  checkpoint?: Checkpoint;
  details: Details;
  recent: string[];
  /** Of the project's `trackedIgnored`, those that are not in the index. git would not report it if they came back. */
  missing: string[];
  /** The index may hold files that are now ignored. */
  rulesChanged: boolean;
}

export interface TakeOptions {
  /** Files to store even if they are ignored, because they are about to be replaced. */
  include?: string[];
  /**
   * Lets go of the files that have become ignored. Set it only for a checkpoint that begins a step: at the end of one,
   * those files would seem to have been deleted by the step.
   */
  dropIgnored?: boolean;
}

export interface Taken {
  checkpoint: Checkpoint;
  project: Project;
  omitted: Omission[];
  /** The size of the files that were read. */
  bytes: number;
}

export function readState(store: string): Promise<State | undefined> {
  return readJson<State>(join(store, STATE_FILE));
}

export async function takeCheckpoint(place: Place, options: TakeOptions = {}): Promise<Taken> {
  const { root, store } = place;
  const startedAt = Date.now();
  const saved = await readState(store);
  const last = saved && (await isCurrent(saved.project)) ? saved : await withProjectRead(place, saved);
  const { project } = last;
  const git = (index: string | undefined): Git => gitIn(store, { directory: root, workTree: project.workTree, index });

  const examiner = new Examiner(root);
  const [touched, untracked, ignored] = await Promise.all([
    last.index ? git(last.index).scan(["diff-files", "--name-only", "--relative", "-z"]) : [],
    listUntracked(git(last.index), place, last.checkpoint === undefined),
    options.dropIgnored && last.rulesChanged ? listIgnored(git(last.index), project) : new Set<string>(),
    // git does not notice a change in a directory's permissions, so they are read while it works.
    mapPaced(last.details.directoryModes, ([path]) => examiner.parent(path)),
  ]);
  // `stale` entries leave the index, and `candidates` enter it if they are still there.
  const stale = new Set(ignored);
  const candidates = new Set<string>();
  await forEachPaced([touched, last.recent, options.include ?? []].flat(), (path) => {
    stale.add(path);
    if (!ignored.has(path)) candidates.add(path);
  });
  await forEachPaced([...untracked, ...last.missing], (path) => candidates.add(path));
  const findings = await mapPaced([...candidates], (path) => examiner.examine(path));
  const stored = findings.filter(({ stats }) => stats);
  const bytes = stored.reduce((total, { stats }) => total + (stats?.size ?? 0), 0);
  if (bytes > LIMITS.checkpointBytes) throw tooLarge(`${LIMITS.checkpointBytes / 2 ** 30} GiB`);
  if (bytes > 0) await checkRoom(store, bytes);

  let { index } = last;
  let tree = last.checkpoint?.tree;
  if (tree === undefined || stale.size > 0 || stored.length > 0) {
    index = `index-${newId()}`;
    if (last.index) await copyKeepingTime(join(store, last.index), join(store, index));
    tree = await writeTree(git(index), [...stale], stored, project);
  }

  const newRules = options.include !== undefined || [...stale, ...untracked].some(isIgnoreFile);
  const details = await detailsAfter(last, stale, findings, examiner);
  if (newRules) details.rulesVersion++;
  const sameDetails =
    last.checkpoint && isDeepStrictEqual(details, saved?.details) ? last.checkpoint.details : undefined;
  const checkpoint = { tree, details: sameDetails ?? (await saveDetails(store, details)) };
  const trackedIgnored = new Set(project.trackedIgnored);
  const state: State = {
    project,
    index,
    checkpoint,
    details,
    recent: stored.filter(({ stats }) => stats && stats.ctimeMs > startedAt - RECENT_MS).map(({ path }) => path),
    missing: findings.filter(({ path, stats }) => !stats && trackedIgnored.has(path)).map(({ path }) => path),
    rulesChanged: newRules || (last.rulesChanged && !options.dropIgnored),
  };

  const unchanged = last === saved && index === last.index && sameDetails && state.rulesChanged === last.rulesChanged;
  if (!unchanged) await writeJson(join(store, STATE_FILE), state);
  if (saved?.index && saved.index !== index) await rm(join(store, saved.index), { force: true });
  return { checkpoint, project, omitted: details.omitted, bytes };
}

export function isIgnoreFile(path: string): boolean {
  return path === ".gitignore" || path.endsWith("/.gitignore");
}

async function withProjectRead(place: Place, saved: State | undefined): Promise<State> {
  const project = await readProject(place);
  const missing = project.trackedIgnored;
  const rulesVersion = (saved?.details.rulesVersion ?? 0) + 1;
  // The index names files from the top of the repository, so it is of no use once that has moved.
  if (saved?.project.workTree === project.workTree) {
    const rulesOf = ({ rules, trackedIgnored }: Project): unknown => [rules, trackedIgnored];
    if (isDeepStrictEqual(rulesOf(saved.project), rulesOf(project))) return { ...saved, project };
    return { ...saved, project, missing, rulesChanged: true, details: { ...saved.details, rulesVersion } };
  }
  const usualMode = await usualModeIn(place.store);
  const details = { usualMode, fileModes: [], directoryModes: [], omitted: [], rules: project.rules, rulesVersion };
  return { project, details, recent: [], missing, rulesChanged: false };
}

/** @param isFirst Every file is new, so the list is likely to be too long for `scan`. */
async function listUntracked(git: Git, place: Place, isFirst: boolean): Promise<string[]> {
  const command = ["ls-files", "-z", "--others", ...IGNORE_RULES, ...pathspecs(place, ["."])];
  const limit = LIMITS.checkpointFiles;
  const paths = await (isFirst ? git.list(command, { ...BYTES, limit }) : git.scan(command, { limit }));
  if (paths.length > limit) throw tooLarge(`${limit.toLocaleString("en-US")} files`);
  return paths;
}

async function listIgnored(git: Git, { trackedIgnored }: Project): Promise<Set<string>> {
  const ignored = await git.list(["ls-files", "-z", "--cached", "--ignored", ...IGNORE_RULES], BYTES);
  return new Set(ignored).difference(new Set(trackedIgnored));
}

/** The sessions' database is on the same disk, and needs the space more. */
async function checkRoom(store: string, bytes: number): Promise<void> {
  const { bavail, bsize } = await statfs(store);
  if (2 * bytes > bavail * bsize) throw new PierError("storage_failed", "the data directory's disk is nearly full");
}

function tooLarge(limit: string): PierError {
  return new PierError("too_large", `the directory has more than ${limit} that are new and not ignored`);
}

/** Removing every stale entry first makes git read those files again, whatever their time stamps say. */
async function writeTree(git: Git, stale: string[], stored: Finding[], { rules }: Project): Promise<string> {
  // The index is a sorted array, so it is cheapest to remove from its end, and to add there.
  const removals = nulSeparated(stale.sort().reverse());
  const additions = nulSeparated(stored.map(({ path }) => path).sort());
  if (removals.length > 0) await git.text(["update-index", "--force-remove", "-z", "--stdin"], { input: removals });
  // With `--remove`, a file that has gone in the meantime is no error.
  if (additions.length > 0)
    await git.text(["update-index", "--add", "--remove", "-z", "--stdin"], { input: additions });

  const top = await git.line(["write-tree"]);
  if (rules.prefix === "") return top;
  const inner = await git.line(["rev-parse", "--verify", "--quiet", `${top}:${rules.prefix}`], { acceptStatus1: true });
  // The index holds only the directory's files, so without them the top tree is empty too.
  return inner || top;
}

async function detailsAfter(
  last: State,
  stale: Set<string>,
  findings: Finding[],
  examiner: Examiner,
): Promise<Details> {
  const { usualMode, rulesVersion } = last.details;
  const fileModes = new Map(last.details.fileModes.filter(([path]) => !stale.has(path)));
  const directories = new Set(last.details.directoryModes.map(([path]) => path));
  const omitted: Omission[] = [];
  await forEachPaced(findings, ({ path, stats, omitted: reason }) => {
    if (reason) omitted.push([path, reason]);
    if (!stats) return;
    for (const parent of parentsOf(path)) directories.add(parent);
    const mode = stats.mode & 0o777;
    if (stats.isFile() && mode !== usualMode && mode !== (usualMode & 0o666)) fileModes.set(path, mode);
  });

  const directoryModes: Details["directoryModes"] = [];
  for (const path of directories) {
    const stats = await examiner.parent(path);
    if (stats?.isDirectory()) directoryModes.push([path, stats.mode & 0o777]);
  }
  return { usualMode, fileModes: [...fileModes], directoryModes, omitted, rules: last.project.rules, rulesVersion };
}
