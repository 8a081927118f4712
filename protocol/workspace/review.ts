/** The commands that show what has changed in a session's directory, and that commit and push it. */

import Type, { type Static } from "typebox";
import { command, flag, key, Path } from "../command.ts";
import { ChangedFile } from "../finding.ts";
import { LIMITS } from "../limits.ts";
import { Count, Id, Nullable, STRICT } from "../scalars.ts";

/** "commit", the default, is the last commit. "start" is the session's start. A prompt's id is that one turn. */
const since = Type.Optional(Id);

const truncated = Type.Boolean();

/** A session's commit or push that is under way or, with `refusal`, that git has refused. */
const Publication = Type.Object({ action: Type.Enum(["commit", "push"]), refusal: Type.Optional(Type.String()) });

/** The branch that a session's directory is on, and how it stands to its remote as of the last fetch or push. */
export const BranchStatus = Type.Object({
  repository: Type.Boolean(),
  /** Null if HEAD is detached, or outside a repository. */
  branch: Nullable(Type.String()),
  /** Where `push` would send it. */
  remote: Nullable(Type.String()),
  /** Whether the branch has been pushed, and so follows a branch there. */
  published: Type.Boolean(),
  /** The commits that are not on the remote. */
  ahead: Count,
  /** The forge's page for opening a pull request, if Pier knows the forge. */
  pullRequestUrl: Nullable(Type.String()),
  /** The branch's last commit. */
  head: Type.Optional(Type.String()),
  /** A refusal is kept until the session's next commit or push, or until `head` changes. */
  publication: Type.Optional(Publication),
});
export type BranchStatus = Static<typeof BranchStatus>;

/** All that git and its hooks printed. It is empty in the answer to a command that is sent again. */
const output = Type.String();

export const REVIEWING = {
  /** With `detailed`, a renamed file is one entry, and each file has its `version`. */
  changes: command(
    { session: Id, since, detailed: flag },
    Type.Object({
      repository: Type.Boolean(),
      files: Type.Array(ChangedFile),
      truncated,
      /**
       * Files that were touched, and may have changed. Only the repository's own filter could tell, and Pier does not
       * run that filter.
       */
      unchecked: Type.Optional(Type.Array(Type.String())),
      /** Git ignores the session's directory, so new files in it are not listed. */
      ignored: Type.Optional(Type.Boolean()),
      /** New paths that checkpoints leave out, such as large files, and that `files` therefore lacks. */
      notCovered: Type.Optional(Type.Array(Type.String())),
    }),
  ),
  /** `from` is the old name of a renamed file. `context` is the number of unchanged lines around each change. */
  diff: command(
    {
      session: Id,
      path: Type.Optional(Path),
      since,
      from: Type.Optional(Path),
      context: Type.Optional(Type.Integer({ minimum: 0, maximum: 1_000_000 })),
    },
    Type.Object({ patch: Type.String(), truncated }),
  ),
  branch: command({ session: Id }, BranchStatus),
  commit: command(
    {
      session: Id,
      key,
      paths: Type.Array(Path, { maxItems: 2 * LIMITS.fileEntries }),
      message: Type.String({ maxLength: LIMITS.commitMessageLength }),
      /** The `version` of each file, as `changes` gave it. */
      expect: Type.Optional(Type.Array(Id, { maxItems: LIMITS.fileEntries })),
    },
    Type.Object({ commit: Type.String(), output }),
  ),
  push: command(
    {
      session: Id,
      key,
      /** As `branch` gave them. */
      expect: Type.Optional(Type.Object({ branch: Path, remote: Path, head: Id }, STRICT)),
    },
    Type.Object({
      output,
      pullRequestUrl: Nullable(Type.String()),
      /** What was pushed, and where. Both are absent in the answer to a command that is sent again. */
      branch: Type.Optional(Type.String()),
      remote: Type.Optional(Type.String()),
    }),
  ),
};
