/** The options of the commands that put files back. */

import type { CommandOptions } from "../session-commands.ts";

export interface RestoreOptions extends CommandOptions {
  /** Paths to leave as they are. */
  keep?: string[] | undefined;
  /** Also replaces files that cannot be saved first. Without this, they make the command reject with `unsaved`. */
  force?: boolean | undefined;
  /** A preview's `digest`. If the files have changed since that preview, the command rejects with `changed`. */
  expect?: string | undefined;
}

/** With neither `files` nor `conversation`, both go back. If only one is given, the other is its opposite. */
export interface RewindOptions extends RestoreOptions {
  files?: boolean | undefined;
  conversation?: boolean | undefined;
}
