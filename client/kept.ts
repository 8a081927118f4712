/**
 * What an earlier client knew, which the browser app keeps so that it can open while the server is out of reach. The
 * library only shows it, as unconfirmed, and never builds on it.
 */

import type { Item } from "../protocol/items.ts";
import type { Access, Role } from "../protocol/people.ts";
import type { SessionSummary, Snapshot } from "../protocol/snapshot.ts";

export interface KeptServer {
  access: Access;
  link: string | undefined;
  directAccess?: boolean;
  /** How far the server's clock was ahead of this one. */
  clockOffset: number;
  /** When the server was last heard from, on this machine's clock. */
  heardAt: number;
  list: readonly SessionSummary[];
}

export interface KeptSession {
  snapshot: Snapshot;
  role?: Role;
  /** Unbroken, and oldest first. */
  items: readonly Item[];
  /** When this was last known to be current, on this machine's clock. */
  heardAt: number;
}

/** Each method resolves with undefined if nothing is kept or the storage fails. */
export interface KeptState {
  server(): Promise<KeptServer | undefined>;
  session(id: string): Promise<KeptSession | undefined>;
}
