import type { SessionSummary } from "../../protocol/snapshot.ts";

/** The directory that a session belongs to: its own or, in a worktree or a sandbox, the same place in the project. */
export function projectOf({ cwd, worktree, sandbox }: Pick<SessionSummary, "cwd" | "worktree" | "sandbox">): string {
  if (sandbox) return sandbox.source + cwd.slice(sandbox.root.length);
  return worktree ? worktree.repository + cwd.slice(worktree.path.length) : cwd;
}
