/** The commands that put a session's files, or its conversation, back as they were. */

import Type, { type Static } from "typebox";
import { command, flag, key, Path } from "../command.ts";
import { LIMITS } from "../limits.ts";
import { Actor } from "../people.ts";
import { Count, Id, Nullable, Time } from "../scalars.ts";

export const PreviewedFile = Type.Object({
  path: Type.String(),
  action: Type.Enum(["restore", "delete"]),
  /** Somebody has changed the file since the session did. That change would be replaced too. */
  changedSince: Type.Boolean(),
  /** The change may be somebody else's: another session ran here at the same time, or the run was interrupted. */
  uncertain: Type.Boolean(),
  /** What is there now cannot be saved first, so replacing it takes `force`. */
  unsaved: Type.Boolean(),
  /** Somebody else's file or directory is in the way, so this path is left alone. */
  blocked: Type.Boolean(),
});
export type PreviewedFile = Static<typeof PreviewedFile>;

export const RestorePreview = Type.Object({
  /** Those that need a person's attention come first. */
  files: Type.Array(PreviewedFile),
  /** How many files there are, listed or not. */
  total: Count,
  /** The turns that ran tools and have no checkpoint. Their changes stay. */
  turnsNotCovered: Count,
  /** The first few paths that checkpoints leave out, such as nested repositories and large files. */
  pathsNotCovered: Type.Array(Type.String()),
  /** How many commits have been made since. They stay. */
  commits: Count,
  /** Give this as `expect`, to do what this preview shows or nothing. */
  digest: Type.String(),
});
export type RestorePreview = Static<typeof RestorePreview>;

export const Restored = Type.Object({
  /** Names this restore, for `undo`. */
  id: Id,
  /** How many files were changed. */
  files: Count,
  skipped: Type.Array(Type.Object({ path: Type.String(), reason: Type.String() })),
  /** The run that moves the conversation, if there is one. */
  run: Nullable(Id),
  revision: Count,
});
export type Restored = Static<typeof Restored>;

/** A rewind, a discard or an undo, which can itself be undone. */
export const Restore = Type.Object({
  id: Id,
  kind: Type.Enum(["rewind", "discard", "undo"]),
  time: Time,
  by: Actor,
  files: Count,
  /** The first few of those files. */
  paths: Type.Array(Type.String()),
  conversation: Type.Boolean(),
});
export type Restore = Static<typeof Restore>;

const Paths = Type.Array(Path, { maxItems: LIMITS.fileEntries });

const choices = {
  /** Paths to leave as they are. */
  keep: Type.Optional(Paths),
  /** Also replaces what cannot be saved first. */
  force: flag,
  expect: Type.Optional(Id),
};

export const UNDOING = {
  previewRewind: command({ session: Id, item: Id }, RestorePreview),
  /** With neither `files` nor `conversation`, both go back. If only one is given, the other is its opposite. */
  rewind: command(
    {
      session: Id,
      key,
      item: Id,
      files: Type.Optional(Type.Boolean()),
      conversation: Type.Optional(Type.Boolean()),
      ...choices,
    },
    Restored,
  ),
  discard: command({ session: Id, key, paths: Paths, force: flag }, Restored),
  restores: command({ session: Id }, Type.Object({ restores: Type.Array(Restore) })),
  previewUndo: command({ session: Id, id: Id }, RestorePreview),
  undo: command({ session: Id, key, id: Id, ...choices }, Restored),
};
