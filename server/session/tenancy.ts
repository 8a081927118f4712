/** How sessions are shared out, where several processes use one store. */

import { PierError } from "../../protocol/errors.ts";
import type { Session } from "./session.ts";

/** The command has to go to another node. */
export class Elsewhere extends PierError {
  constructor(readonly node: string) {
    super("unavailable", "Another node has this session. Try again soon.");
  }
}

export interface Tenancy {
  /**
   * Makes this process the owner and resolves with its epoch, or throws `Elsewhere`.
   * @param insist Takes it even if only another process has its directory.
   */
  acquire(session: string, insist: boolean): Promise<number>;
  /** Resolves when no other process owns it, having asked the owner to let go. */
  vacate(session: string): Promise<void>;
  /** Throws `Elsewhere` if another process owns it. */
  checkUnowned(session: string): Promise<void>;
  /** From now on its snapshots and progress go to every node. */
  opened(session: Session): void;
  /** It is no longer in memory here. */
  release(session: string): Promise<void>;
  /** Its line in the list has changed. */
  changed(session: string): void;
  /** Whether it has a dialog open on another node. */
  isWaiting(session: string): boolean;
}

/** A lone process claims a session at its first write. In a cluster, one is either owned or only read. */
export type Hold = { type: "lazy" } | { type: "owned"; epoch: number } | { type: "reading" };
