/** The part of the server's directories that one person has been given. */

import { contains, expandPath } from "../../local/paths.ts";
import { PierError } from "../../protocol/errors.ts";
import type { Sandbox, Worktree } from "../../protocol/snapshot.ts";
import type { Workspace } from "../../protocol/workspaces.ts";
import { realDirectory, type Workspaces } from "../access/workspaces.ts";
import type { Directories } from "../common/directories.ts";
import { projectPathOf } from "../common/worktree-records.ts";

export interface Given {
  /** Real paths. */
  workspaces: readonly string[];
  hasHost: boolean;
}

export class GivenDirectories implements Directories {
  /** @param given Called at each use, since it changes. */
  constructor(
    private readonly all: Workspaces,
    private readonly given: () => Given,
  ) {}

  /** A workspace counts only as far as the server still has it. */
  get roots(): string[] {
    return overlapOf(this.given().workspaces, this.all.roots);
  }

  list(): Promise<Workspace[]> {
    const describe = async (path: string): Promise<Workspace> => {
      return { path, fixed: true, missing: (await realDirectory(path)) !== path };
    };
    return Promise.all(this.roots.map(describe));
  }

  /** The refusal is the same for every path, so that it shows nothing of the rest of the host. */
  async resolve(path: string | undefined): Promise<string> {
    const real = await this.all.resolve(expandPath(path ?? ".", this.roots[0])).catch(() => undefined);
    if (real && this.allows(real)) return real;
    const { roots } = this;
    if (roots.length === 0)
      throw new PierError("bad_directory", "This account has no workspace. Ask an admin for one.");
    const reason = `${path ?? roots[0]} is missing, or outside this account's workspaces.`;
    throw new PierError("bad_directory", `${reason} Use a directory in ${roots.join(" or ")}.`);
  }

  async checkSandbox(sandbox: Sandbox): Promise<void> {
    await this.all.checkSandbox(sandbox);
    if (!this.allows(sandbox.source))
      throw new PierError("bad_directory", `${sandbox.source} is outside this account's workspaces. Ask an admin.`);
  }

  /** A workspace may contain the data directory, which has other people's worktrees and the owner token. */
  allows(path: string): boolean {
    const { dataDir } = this.all;
    const isGiven = (one: string): boolean => this.roots.some((root) => contains(root, one));
    if (this.given().hasHost) return isGiven(path) || isGiven(projectPathOf(dataDir, path));
    return isGiven(path) && !(dataDir !== undefined && contains(dataDir, path));
  }

  isInSandboxes(path: string): boolean {
    return this.all.isInSandboxes(path);
  }

  worktreeOf(path: string): Worktree | undefined {
    return this.all.worktreeOf(path);
  }

  identify(path: string): Promise<string> {
    return this.all.identify(path);
  }
}

/** The directories that are in both lists, or below one of each. */
export function overlapOf(some: readonly string[], others: readonly string[]): string[] {
  const overlaps = some.flatMap((one) =>
    others.some((other) => contains(other, one)) ? one : others.filter((other) => contains(one, other)),
  );
  return [...new Set(overlaps)];
}
