/** The directories that sessions may run in: the workspaces, and the worktrees that Pier has made of them. */

import { realpath, stat } from "node:fs/promises";
import { contains, expandPath } from "../../local/paths.ts";
import { PierError } from "../../protocol/errors.ts";
import type { Worktree } from "../../protocol/snapshot.ts";
import type { Directories } from "../common/directories.ts";
import { misconfigured } from "../common/errors.ts";
import { findRecord, projectPathOf } from "../common/worktree-records.ts";

export class Workspaces implements Directories {
  /** The real path of the data directory, once the server has taken it. */
  dataDir: string | undefined;

  private constructor(readonly roots: string[]) {}

  static async open(paths: string[]): Promise<Workspaces> {
    const roots = paths.map(async (path) => {
      const root = await realDirectory(path);
      if (!root) throw misconfigured(`The workspace ${path} is not a directory. Create it, or change --workspace.`);
      return root;
    });
    return new Workspaces(await Promise.all(roots));
  }

  async resolve(path: string | undefined): Promise<string> {
    const wanted = expandPath(path ?? ".", this.roots[0]);
    const real = await realDirectory(wanted);
    if (!real) {
      throw new PierError("bad_directory", `There is no directory ${wanted} on the server. Create it, or use another.`);
    }
    if (!this.includes(real) && !this.includes(projectPathOf(this.dataDir, real))) {
      const advice = `Use a directory in ${this.roots.join(" or ")}, or start the server with --workspace for it.`;
      throw new PierError("bad_directory", `${real} is outside the server's workspaces. ${advice}`);
    }
    return real;
  }

  worktreeOf(path: string): Worktree | undefined {
    return this.dataDir === undefined ? undefined : findRecord(this.dataDir, path)?.worktree;
  }

  async identify(path: string): Promise<string> {
    const stats = await stat(path, { bigint: true }).catch(() => undefined);
    return String(stats?.ino);
  }

  private includes(path: string): boolean {
    return this.roots.some((root) => contains(root, path));
  }
}

/** Follows symbolic links, so that a link cannot lead out of a workspace unnoticed. */
async function realDirectory(path: string): Promise<string | undefined> {
  try {
    const real = await realpath(path);
    return (await stat(real)).isDirectory() ? real : undefined;
  } catch {
    return undefined;
  }
}
