/** The commands for sessions that work in a git worktree of their own. */

import Type, { type Static } from "typebox";
import { Applied, command, flag, key, Path } from "../command.ts";
import { Count, Id, Nullable, STRICT } from "../scalars.ts";

const Ref = Type.String({ minLength: 1, maxLength: 200 });

const naming = {
  /** The new branch's name. It is refused if it is taken. */
  branch: Type.Optional(Ref),
  /** Without `branch`, a free name is made from these words. Default: the session's name. */
  label: Type.Optional(Type.String({ maxLength: 200 })),
};

/** `base` is a branch, a tag or a commit. Default: the project's last commit. */
export const NewWorktree = Type.Union([Type.Boolean(), Type.Object({ ...naming, base: Type.Optional(Ref) }, STRICT)]);
export type NewWorktree = Static<typeof NewWorktree>;

export const ForkWorktree = Type.Union([Type.Boolean(), Type.Object(naming, STRICT)]);

/** Some names, and how many there are in all. */
const Names = Type.Object({ first: Type.Array(Type.String()), total: Count });

/** What removing a worktree would do. */
export const WorktreeStatus = Type.Object({
  exists: Type.Boolean(),
  /** Files with changes that are not committed. Removing saves them on a branch. */
  uncommitted: Names,
  /** Commits that are neither in the base nor in the project's current branch. They keep their branch. */
  unmerged: Count,
  /** What cannot be saved, such as ignored files and nested repositories. Removing those takes `force`. */
  unsaved: Names,
  /** Why removal would be refused now, even if the session's own run were stopped. */
  obstacle: Type.Optional(Type.String()),
});
export type WorktreeStatus = Static<typeof WorktreeStatus>;

export const WORKTREES = {
  /** What a worktree of this directory could be based on, the most recently changed first. */
  branches: command(
    { cwd: Type.Optional(Path) },
    Type.Object({
      /** Why the directory cannot have a worktree. */
      problem: Nullable(Type.String()),
      current: Nullable(Type.String()),
      branches: Type.Array(Type.String()),
    }),
  ),
  worktree: command({ session: Id }, WorktreeStatus),
  /** `saved` is the branch that holds what was not committed. */
  removeWorktree: command(
    { session: Id, key, force: flag },
    Type.Object({ saved: Nullable(Type.String()), revision: Count }),
  ),
  restoreWorktree: command({ session: Id, key }, Applied),
};
