/**
 * Reads a repository through a temporary git directory, so that git never obeys the repository's configuration.
 *
 * In the real git directory, git runs only `rev-parse`, `symbolic-ref` and `config --list`, which read neither objects
 * nor the index and start no programs. The temporary git directory shares the objects and the working tree, and has a
 * copy of the index. It has no hooks and no remotes, and only the settings that `readSafeConfig` chose. So a setting
 * that is unknown here, or that is added while git runs, has no effect.
 */

import { constants } from "node:fs";
import * as fs from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, relative, resolve } from "node:path";
import { contains } from "../../../local/paths.ts";
import { messageOf } from "../../../protocol/errors.ts";
import type { Confine } from "../confine.ts";
import { entriesOf, unreadable } from "../directory.ts";
import { readSafeConfig, type SafeConfig } from "./config.ts";
import { Git, gitFailed } from "./process.ts";

export interface Layout {
  workTree: string;
  /** Holds what belongs to this working tree alone, such as the index. */
  gitDir: string;
  /** Holds what linked working trees share, such as the objects. */
  commonDir: string;
}

export class Repository {
  /** Runs in the session's directory, with the temporary git directory. */
  readonly git: Git;

  private constructor(
    readonly confine: Confine,
    readonly config: SafeConfig,
    private readonly real: Git,
    private readonly temporary: string,
    readonly layout: Layout,
  ) {
    const { workTree, commonDir } = layout;
    const objects = join(commonDir, "objects");
    this.git = new Git(confine.root, { GIT_DIR: temporary, GIT_WORK_TREE: workTree, GIT_OBJECT_DIRECTORY: objects });
  }

  /** Returns undefined outside a working tree. The caller must `close` the repository. */
  static async open(confine: Confine): Promise<Repository | undefined> {
    // For an unreadable directory, git would only warn, and then report no files.
    await fs.access(confine.root, constants.R_OK | constants.X_OK).catch(unreadable(confine.root));
    const real = new Git(confine.root);
    const layout = await findLayout(real, confine.root);
    if (!layout) return undefined;
    const config = await readSafeConfig(real);

    const temporary = await fs.mkdtemp(join(resolve(tmpdir()), "pier-git-")).catch(cannotPrepare);
    const repository = new Repository(confine, config, real, temporary, layout);
    try {
      await fillGitDirectory(temporary, layout, config);
      return repository;
    } catch (error) {
      await repository.close();
      return cannotPrepare(error);
    }
  }

  close(): Promise<void> {
    return fs.rm(this.temporary, { recursive: true, force: true, maxRetries: 3 });
  }

  /** The last commit, or the empty tree before there is one. */
  async base(): Promise<string> {
    const head = await this.real.text(["rev-parse", "--verify", "--quiet", "HEAD"], { acceptStatus1: true });
    if (head !== "") return head.trim();
    // This succeeds for a branch with no commit yet, and fails for one whose record is damaged.
    await this.real.text(["symbolic-ref", "HEAD"]).catch(() => {
      throw gitFailed("the branch that HEAD names is damaged, or cannot be read");
    });
    return (await this.git.text(["hash-object", "-t", "tree", "--stdin"])).trim();
  }

  /** Keeps `git diff` from bringing the copy of the index up to date, which would read each touched file twice. */
  async withIndexLocked<Value>(compare: () => Promise<Value>): Promise<Value> {
    const lock = join(this.temporary, "index.lock");
    await fs.writeFile(lock, "").catch(cannotPrepare);
    return compare().finally(() => fs.rm(lock));
  }

  /** Whether git ignores the session's directory, or all that is in it. */
  async isIgnored(): Promise<boolean> {
    // The top of a working tree never counts: a rule that ignores everything there has exceptions for the project.
    if (this.confine.root === this.layout.workTree) return false;
    // Asking about a file that might be made there covers "build/" and "build/*" alike.
    const command = ["check-ignore", "--no-index", "--", "any-new-file"];
    return (await this.git.text(command, { acceptStatus1: true })) !== "";
  }

  /** Lists files in batches, leaving out the files that git ignores. */
  files(kinds: string[], within: string): AsyncGenerator<string[]> {
    return this.git.records(["ls-files", "-z", "--exclude-standard", ...kinds, ...this.pathspecs(within)]);
  }

  pathspecs(within: string): string[] {
    return pathspecs(this.confine, [within]);
  }
}

/** The last arguments of a command, which keep it inside `paths` and out of the data directory. */
export function pathspecs({ root, dataDir }: Pick<Confine, "root" | "dataDir">, paths: string[]): string[] {
  const closed = dataDir && contains(root, dataDir) ? [`:(exclude,literal)${relative(root, dataDir) || "."}`] : [];
  return ["--", ...paths.map((path) => `:(literal)${path}`), ...closed];
}

async function findLayout(real: Git, root: string): Promise<Layout | undefined> {
  let answer: string;
  try {
    answer = await real.text(["rev-parse", "--is-inside-work-tree", "--show-cdup", "--absolute-git-dir"]);
  } catch (error) {
    // Without "(or any", the message is about a `.git` file that leads nowhere, which is a real error.
    if (!messageOf(error).includes("not a git repository (or any")) throw error;
    await refuseDamagedGitDirectory(root);
    return undefined;
  }
  // The path comes last because it may hold newlines.
  const [inside, up = "", ...path] = answer.slice(0, -1).split("\n");
  if (inside !== "true") return undefined;
  const gitDir = path.join("\n");
  const pointer = join(gitDir, "commondir");
  const common = (await isFile(pointer)) ? await fs.readFile(pointer, "utf8").catch(unreadable(pointer)) : ".";
  return { workTree: resolve(root, up), gitDir, commonDir: resolve(gitDir, common.trimEnd()) };
}

/** git treats a `.git` that it cannot use as if there were no repository, so the damage is detected here. */
async function refuseDamagedGitDirectory(root: string): Promise<void> {
  const gitDir = join(root, ".git");
  const stats = await fs.stat(gitDir).catch(() => undefined);
  if (!stats?.isDirectory()) return;
  for await (const batch of entriesOf(gitDir, ".git")) {
    if (batch.length > 0) throw gitFailed("the repository in .git is damaged, or cannot be read");
  }
}

async function fillGitDirectory(temporary: string, { gitDir, commonDir }: Layout, config: SafeConfig): Promise<void> {
  await fs.mkdir(join(temporary, "refs"));
  await fs.mkdir(join(temporary, "info"));
  await fs.writeFile(join(temporary, "HEAD"), "ref: refs/heads/none\n");
  await fs.writeFile(join(temporary, "config"), config.text, "latin1");
  // The temporary folder may itself be inside the working tree.
  await fs.writeFile(join(temporary, ".gitignore"), "*\n");

  await copyIfPresent(commonDir, temporary, "shallow");
  await copyIfPresent(commonDir, temporary, "info/exclude");
  await copyIfPresent(commonDir, temporary, "info/attributes");
  await copyIfPresent(gitDir, temporary, "info/sparse-checkout");
  await copyIfPresent(gitDir, temporary, "index");
  // A split index keeps most of its entries in a `sharedindex` file. Only git can tell which, so all are copied.
  for await (const batch of entriesOf(gitDir, gitDir)) {
    for (const { name } of batch) {
      if (name.startsWith("sharedindex.")) await copyIfPresent(gitDir, temporary, name);
    }
  }
}

async function copyIfPresent(from: string, to: string, name: string): Promise<void> {
  const source = join(from, name);
  const stats = await fs.stat(source).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT" && error.code !== "ENOTDIR") throw error;
  });
  if (!stats) return;
  // Copying a pipe would wait for a writer, and a device may never end.
  if (!stats.isFile()) throw new Error(`${source} is not a plain file`);
  await copyKeepingTime(source, join(to, name));
}

/** git trusts a file's time stamp only if the index is newer, so a copy of an index must not look newer than it is. */
export async function copyKeepingTime(source: string, target: string): Promise<void> {
  const seconds = Math.floor((await fs.stat(source)).mtimeMs / 1000);
  await fs.copyFile(source, target, constants.COPYFILE_FICLONE);
  await fs.utimes(target, seconds, seconds);
}

async function isFile(path: string): Promise<boolean> {
  const stats = await fs.stat(path).catch(() => undefined);
  return stats?.isFile() ?? false;
}

function cannotPrepare(error: unknown): never {
  throw gitFailed(`its temporary copy of the index could not be made: ${messageOf(error)}`);
}
