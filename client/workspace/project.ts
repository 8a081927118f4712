import type { SessionSummary } from "../../protocol/snapshot.ts";

/** The directory that a session belongs to: its own or, for one in a worktree, the same place in the repository. */
export function projectOf({ cwd, worktree }: Pick<SessionSummary, "cwd" | "worktree">): string {
  return worktree ? worktree.repository + cwd.slice(worktree.path.length) : cwd;
}
