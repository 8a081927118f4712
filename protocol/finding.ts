/** The results of searching and browsing: in transcripts, in a session's tree, and in its directory. */

import Type, { type Static } from "typebox";
import { Actor } from "./people.ts";
import { Count, Id, Nullable, Time } from "./scalars.ts";
import { SessionSummary } from "./snapshot.ts";

export const Hit = Type.Object({
  session: SessionSummary,
  /** Null when it is the session's name that matches. */
  item: Nullable(Id),
  snippet: Type.String(),
  /** The item's time or, for a name, when the session last changed. Older servers do not send it. */
  time: Type.Optional(Time),
});
export type Hit = Static<typeof Hit>;

/** An item's place in the tree, and enough to recognise it by. */
export const TreeNode = Type.Object({
  id: Id,
  parent: Nullable(Id),
  kind: Type.String(),
  time: Time,
  preview: Type.String(),
  by: Type.Optional(Actor),
});
export type TreeNode = Static<typeof TreeNode>;

/** What can follow a slash at the start of a prompt. */
export const SlashCommand = Type.Object({
  name: Type.String(),
  description: Type.String(),
  source: Type.Enum(["extension", "prompt", "skill"]),
});
export type SlashCommand = Static<typeof SlashCommand>;

/** A session that the server's user has in pi's own files, and that has not been imported. */
export const PiSession = Type.Object({
  /** Relative to pi's sessions directory. */
  file: Type.String(),
  name: Nullable(Type.String()),
  preview: Nullable(Type.String()),
  cwd: Type.String(),
  updatedAt: Time,
});
export type PiSession = Static<typeof PiSession>;

export const FileEntry = Type.Object({ name: Type.String(), kind: Type.Enum(["directory", "file", "other"]) });
export type FileEntry = Static<typeof FileEntry>;

/** A file that has changed. The counts of lines are null if it is binary, or was not counted. */
export const ChangedFile = Type.Object({
  path: Type.String(),
  status: Type.Enum(["added", "modified", "deleted", "untracked"]),
  added: Nullable(Count),
  removed: Nullable(Count),
  /** The file's old name, if it was renamed. */
  from: Type.Optional(Type.String()),
  /** Changes whenever the file's diff may have. */
  version: Type.Optional(Type.String()),
});
export type ChangedFile = Static<typeof ChangedFile>;
