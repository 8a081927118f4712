import type { Worktree } from "../../protocol/snapshot.ts";

/** The directories that sessions may run in. */
export interface Directories {
  /** The real paths of the workspaces. A session that names no directory runs in the first workspace. */
  readonly roots: string[];
  /** Gives the real path of an allowed directory. Throws `bad_directory` for any other. */
  resolve(path: string | undefined): Promise<string>;
  /** The worktree of Pier's that is, or contains, a real path. */
  worktreeOf(path: string): Worktree | undefined;
  /** Returns a value that changes when the directory at `path` is replaced by another directory. */
  identify(path: string): Promise<string>;
}
