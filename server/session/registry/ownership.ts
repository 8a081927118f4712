/** The hook through which several processes share out the sessions of one store. */

import { PierError } from "../../../protocol/errors.ts";
import type { Session } from "../session.ts";

/** The command has to go to another node. */
export class OwnedElsewhere extends PierError {
  constructor(readonly node: string) {
    super("unavailable", "Another node has this session. Try again soon.");
  }
}

export interface Ownership {
  /** Whether other processes use the store too. If so, a session is in memory only in the process that owns it. */
  readonly shared: boolean;
  /**
   * Makes this process the owner, or throws `OwnedElsewhere`. Resolves with the epoch, or with undefined if the first
   * write is to claim the epoch.
   * @param insist Takes the session even if this process lacks its directory and another process has the directory.
   */
  acquire(session: string, insist: boolean): Promise<number | undefined>;
  /** Asks the owning process to release the session, and resolves when no other process owns it. */
  requestRelease(session: string): Promise<void>;
  /** Throws `OwnedElsewhere` if another process owns the session. */
  checkUnowned(session: string): Promise<void>;
  /** Called when the session has been loaded in this process. */
  opened(session: Session): void;
  /** Whether the session should leave memory as soon as it is idle, so that another process can take it. */
  shouldRelease(session: Session): boolean;
  /** Called when the session is no longer in this process's memory. */
  release(session: string): Promise<void>;
  /** Called when a session's summary has changed, or somebody's list. See `ListFeeds.changed`. */
  changed(topic: string): void;
  /** The ids of the sessions that have a dialog open in another process. */
  waitingElsewhere(): string[];
  /** Whether anybody is watching the session, in any process. */
  isWatched(session: Session): boolean;
}

/** For a server that has its store to itself. */
export const SOLE_OWNER: Ownership = {
  shared: false,
  acquire: async () => undefined,
  requestRelease: async () => {},
  checkUnowned: async () => {},
  opened: () => {},
  shouldRelease: () => false,
  release: async () => {},
  changed: () => {},
  waitingElsewhere: () => [],
  isWatched: (session) => session.room.size > 0,
};
