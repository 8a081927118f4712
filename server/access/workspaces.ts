/** The directories that sessions may run in: the workspaces, and the worktrees that Pier has made of them. */

import { realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { contains, expandPath, FILES } from "../../local/paths.ts";
import { PierError } from "../../protocol/errors.ts";
import type { Sandbox, Worktree } from "../../protocol/snapshot.ts";
import type { Workspace } from "../../protocol/workspaces.ts";
import type { Directories } from "../common/directories.ts";
import { misconfigured } from "../common/errors.ts";
import { findRecord, projectPathOf } from "../common/worktree-records.ts";

/** Where the workspaces that the owner has added are kept. */
export interface AddedWorkspaces {
  read(): Promise<string[]>;
  /** Whether other nodes can change them too. */
  shared: boolean;
  changed(): void;
}

export class Workspaces implements Directories {
  /** The real path of the data directory, once the server has taken it. */
  dataDir: string | undefined;
  /** Real paths as of the time they were added. Some may be missing now, or on this node. */
  private added: string[] = [];
  private source: AddedWorkspaces | undefined;
  private readonly reads = { begun: 0, applied: 0 };

  /** @param fixed The workspaces with which the server was started. */
  private constructor(readonly fixed: string[]) {}

  static async open(paths: string[]): Promise<Workspaces> {
    const roots = paths.map(async (path) => {
      const root = await realDirectory(path);
      if (!root) throw misconfigured(`The workspace ${path} is not a directory. Create it, or change --workspace.`);
      return root;
    });
    return new Workspaces(await Promise.all(roots));
  }

  get roots(): string[] {
    return [...new Set([...this.fixed, ...this.added])];
  }

  get editable(): boolean {
    return this.source !== undefined;
  }

  /** Until this is called, only the fixed workspaces are allowed, whatever the database holds. */
  allowAdded(source: AddedWorkspaces): Promise<void> {
    this.source = source;
    return this.reload();
  }

  /** Reads the added workspaces again. It does not look at them, so a missing or stuck disk delays nothing. */
  async reload(): Promise<void> {
    if (!this.source) return;
    const read = ++this.reads.begun;
    const added = await this.source.read();
    // A read that was begun later has already given a newer list.
    if (read < this.reads.applied) return;
    this.reads.applied = read;
    if (isDeepStrictEqual(added, this.added)) return;
    this.added = added;
    this.source.changed();
  }

  list(): Promise<Workspace[]> {
    const describe = async (path: string): Promise<Workspace> => ({
      path,
      fixed: this.fixed.includes(path),
      missing: (await realDirectory(path)) !== path,
    });
    return Promise.all(this.roots.map(describe));
  }

  async resolve(path: string | undefined): Promise<string> {
    const wanted = expandPath(path ?? ".", this.fixed[0]);
    const real = this.isInSandboxes(wanted) ? wanted : await realDirectory(wanted);
    if (real && this.isInSandboxes(real)) {
      throw new PierError("bad_directory", `${real} belongs to a sandbox, so only that sandbox's sessions can use it.`);
    }
    if (!real) {
      throw new PierError("bad_directory", `There is no directory ${wanted} on the server. Create it, or use another.`);
    }
    // Another node may have added it a moment ago. If the database is away, the last list still stands.
    if (this.source?.shared && !this.allows(real)) await this.reload().catch(() => {});
    if (!this.allows(real)) {
      const inApp = this.editable ? " The owner can also add a workspace in the app's preferences." : "";
      const advice = `Use a directory in ${this.roots.join(" or ")}, or start the server with --workspace for it.${inApp}`;
      throw new PierError("bad_directory", `${real} is outside the server's workspaces. ${advice}`);
    }
    return real;
  }

  async checkSandbox({ root, source }: Sandbox): Promise<void> {
    if (this.source?.shared && !this.allows(source)) await this.reload().catch(() => {});
    // The root is a mount point inside, so the sandbox cannot have put a link in its place.
    const isHere = this.isInSandboxes(root) && (await realDirectory(root)) === root;
    if (!isHere || !this.allows(source)) throw new PierError("bad_directory", `The sandbox ${root} cannot be used.`);
  }

  isInSandboxes(path: string): boolean {
    return this.dataDir !== undefined && contains(join(this.dataDir, FILES.sandboxes), path);
  }

  worktreeOf(path: string): Worktree | undefined {
    return this.dataDir === undefined ? undefined : findRecord(this.dataDir, path)?.worktree;
  }

  async identify(path: string): Promise<string> {
    const stats = await stat(path, { bigint: true }).catch(() => undefined);
    return String(stats?.ino);
  }

  allows(path: string): boolean {
    return this.includes(path) || this.includes(projectPathOf(this.dataDir, path));
  }

  private includes(path: string): boolean {
    return this.roots.some((root) => contains(root, path));
  }
}

/** Follows symbolic links, so that a link cannot lead out of a workspace unnoticed. */
export async function realDirectory(path: string): Promise<string | undefined> {
  try {
    const real = await realpath(path);
    return (await stat(real)).isDirectory() ? real : undefined;
  } catch {
    return undefined;
  }
}
