/** What has changed in a session's directory, by git. It writes nothing, and runs no program that a repository names. */

import { execFile } from "node:child_process";
import { readlink } from "node:fs/promises";
import { devNull } from "node:os";
import { join, relative } from "node:path";
import type { Result } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import type { ChangedFile } from "../../protocol/finding.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { byteLength, firstBytes } from "../../protocol/text.ts";
import { contains } from "../access/workspaces.ts";
import type { Confine } from "./confine.ts";

const TIMEOUT_MS = 15_000;
const LIST_BYTES = 16 * 1024 * 1024;
/** Each takes a process of its own. */
const UNTRACKED_IN_DIFF = 100;

const SETTINGS = ["core.fsmonitor=false", "core.quotePath=false", "diff.autoRefreshIndex=false"];
const DIFF = ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--src-prefix=a/", "--dst-prefix=b/"];
const STATUSES: Record<string, ChangedFile["status"]> = { A: "added", D: "deleted" };

export async function changes(confine: Confine): Promise<Result<"changes">> {
  const repository = await Repository.open(confine);
  const files = (await repository?.changedFiles()) ?? [];
  const truncated = files.length > LIMITS.fileEntries;
  return { repository: repository !== undefined, files: files.slice(0, LIMITS.fileEntries), truncated };
}

/** The working tree against the last commit, with untracked files as new ones. */
export async function diff(confine: Confine, path: string): Promise<Result<"diff">> {
  const within = relative(confine.root, confine.spell(path)) || ".";
  const repository = await Repository.open(confine);
  if (!repository) throw new PierError("not_found", "The session's directory is not in a git repository.");

  let patch = await repository.compare(["--patch"], within, LIMITS.diffBytes + 1);
  const untracked = await repository.files(["--others"], within);
  for (const file of untracked.slice(0, UNTRACKED_IN_DIFF)) {
    if (byteLength(patch) > LIMITS.diffBytes) break;
    patch += await repository.asNew(file);
  }
  const kept = firstBytes(patch, LIMITS.diffBytes);
  return { patch: kept, truncated: kept.length < patch.length || untracked.length > UNTRACKED_IN_DIFF };
}

/** Every file that git does not ignore. Undefined outside a repository. */
export async function knownFiles(confine: Confine): Promise<string[] | undefined> {
  const repository = await Repository.open(confine).catch(() => undefined);
  return repository?.files(["--cached", "--others"], ".");
}

class Repository {
  private readonly settings = [...SETTINGS];

  private constructor(private readonly confine: Confine) {}

  static async open(confine: Confine): Promise<Repository | undefined> {
    const repository = new Repository(confine);
    if ((await repository.run(["rev-parse", "--is-inside-work-tree"])).trim() !== "true") return undefined;
    // The user's own filters, such as LFS, stay on. Without them their files would all look changed.
    const listing = await repository.run(["config", "--show-scope", "--name-only", "--get-regexp", "^filter\\."]);
    for (const [, filter] of listing.matchAll(/^(?:local|worktree)\t(.+)\.\w+$/gm)) {
      repository.settings.push(`${filter}.clean=`, `${filter}.process=`, `${filter}.required=false`);
    }
    return repository;
  }

  async changedFiles(): Promise<ChangedFile[]> {
    const listing = await this.compare(["--name-status", "-z"], ".");
    const statuses = new Map([...listing.matchAll(/(\w)\0([^\0]+)\0/g)].map(([, letter = "", path]) => [path, letter]));
    const counts = await this.compare(["--numstat", "-z"], ".");
    const files = [...counts.matchAll(/([\d-]+)\t([\d-]+)\t([^\0]+)\0/g)].map(
      ([, added, removed, path = ""]): ChangedFile => {
        const status = STATUSES[statuses.get(path) ?? ""] ?? "modified";
        return { path, status, added: lines(added), removed: lines(removed) };
      },
    );
    for (const path of await this.files(["--others"], ".")) {
      files.push({ path, status: "untracked", added: null, removed: null });
    }
    return files.sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  async files(kinds: string[], within: string): Promise<string[]> {
    const listing = await this.run(["ls-files", "-z", "--exclude-standard", ...kinds, "--", ...this.pathspecs(within)]);
    return listing.split("\0").slice(0, -1);
  }

  async compare(options: string[], within: string, limit?: number): Promise<string> {
    // Before the first commit there is only the empty tree to compare with.
    const head = await this.run(["rev-parse", "--verify", "--quiet", "HEAD"]);
    const base = (head || (await this.run(["hash-object", "-t", "tree", devNull]))).trim();
    const scope = ["--relative", "--no-renames", "--ignore-submodules=dirty", "--submodule=short"];
    return this.run([...DIFF, ...scope, ...options, base, "--", ...this.pathspecs(within)], limit);
  }

  async asNew(path: string): Promise<string> {
    // git would look inside a link to a directory, wherever that is.
    const target = await readlink(join(this.confine.root, path)).catch(() => undefined);
    if (target !== undefined) return `--- /dev/null\n+++ b/${path}\n@@ -0,0 +1 @@\n+${target}\n`;
    // Another repository, inside this one.
    if (path.endsWith("/")) return "";
    // A bare "-" would mean standard input.
    const operand = path === "-" ? "./-" : path;
    return this.run([...DIFF, "--no-index", "--", devNull, operand], LIMITS.diffBytes + 1);
  }

  private pathspecs(within: string): string[] {
    const { root, dataDir } = this.confine;
    const closed = dataDir && contains(root, dataDir) ? [`:(exclude,literal)${relative(root, dataDir) || "."}`] : [];
    return [`:(literal)${within}`, ...closed];
  }

  /** What git prints, up to `maxBuffer`. It also says "no" with a failing status, and then prints nothing. */
  private run(args: string[], maxBuffer = LIST_BYTES): Promise<string> {
    const all = ["--no-optional-locks", ...this.settings.flatMap((one) => ["-c", one]), ...args];
    const options = { cwd: this.confine.root, env: { ...process.env, LC_ALL: "C" }, timeout: TIMEOUT_MS, maxBuffer };
    return new Promise((resolve, reject) => {
      execFile("git", all, options, (error, stdout, stderr) => {
        const answered = !error || error.code === 1 || error.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER";
        if (answered || stderr.includes("not a git repository")) resolve(stdout);
        else reject(gitFailed(error.code === "ENOENT" ? "it is not installed" : stderr || "it took too long"));
      });
    });
  }
}

function lines(count: string | undefined): number | null {
  return count === "-" ? null : Number(count);
}

function gitFailed(reason: string): PierError {
  return new PierError("bad_configuration", `git failed on the server: ${reason.split("\n")[0]}`);
}
