import type { Sandbox, Worktree } from "../../protocol/snapshot.ts";
import type { Workspace } from "../../protocol/workspaces.ts";

/** The directories that sessions may run in. */
export interface Directories {
  /** The real paths of the workspaces. A session that names no directory runs in the first workspace. */
  readonly roots: string[];
  /** The same, with whether each is there at present. */
  list(): Promise<Workspace[]>;
  /** Gives the real path of an allowed directory. Throws `bad_directory` for any other. */
  resolve(path: string | undefined): Promise<string>;
  /** Throws `bad_directory` unless the sandbox's clone is on this node, and its project is allowed. */
  checkSandbox(sandbox: Sandbox): Promise<void>;
  /** Whether a path, as it is spelt, is in the folder of the sandboxes. `resolve` refuses every such path. */
  isInSandboxes(path: string): boolean;
  /** Whether a real path is allowed. Unlike with `resolve`, it need not exist. */
  allows(path: string): boolean;
  /** The worktree of Pier's that is, or contains, a real path. */
  worktreeOf(path: string): Worktree | undefined;
  /** Returns a value that changes when the directory at `path` is replaced by another directory. */
  identify(path: string): Promise<string>;
}
