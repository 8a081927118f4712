/**
 * Gives a session that is in memory a file, which extensions can find and read.
 *
 * pi could keep the file itself, but it would then parse the whole session in one step, and a write that failed would
 * fail the run. Here the store is the truth, and the file is only a copy.
 */

import { dirname } from "node:path";
import type { SessionEntry, SessionManager } from "@earendil-works/pi-coding-agent";

export interface SessionCopy {
  /** Undefined once the file could not be written. */
  readonly path: string | undefined;
  append(entry: SessionEntry): void;
}

export function giveSessionFile(manager: SessionManager, copy: SessionCopy): void {
  manager.getSessionFile = () => copy.path;
  manager.getSessionDir = () => (copy.path ? dirname(copy.path) : "");
  manager.isPersisted = () => copy.path !== undefined;
  manager._persist = (entry) => copy.append(entry);
}
