/** What the parts of a cluster's node share. */

import { PierError } from "../../protocol/errors.ts";
import type { Deps, Sessions } from "../session/index.ts";
import type { SessionLease } from "../store/postgres/leases.ts";
import type { Bus } from "./bus.ts";
import type { ToNode } from "./messages.ts";

export interface Node {
  /** The id of the node's lease. Undefined while the node has no lease. */
  readonly id: string | undefined;
  /** Names the node to other nodes' relays. Unlike `id`, it stays the same when the node loses its lease. */
  readonly name: string;
  readonly deps: Deps;
  readonly sessions: Sessions;
  readonly bus: Bus;
  readonly heartbeatMs: number;
  /** A sentence that says which part of the cluster is unavailable, if any is. */
  readonly problem: string | null;
  /** Throws `not_found`. */
  sessionLeaseOf(session: string): Promise<SessionLease>;
  isAlive(node: string): Promise<boolean>;
  /** `node` may be this node's own id. */
  send(node: string, message: ToNode): void;
  /** The id of another node that has the directory, if such a node answers in time. */
  whoHas(cwd: string): Promise<string | undefined>;
}

export function unavailable(message: string): PierError {
  return new PierError("unavailable", message);
}

export const LONGEST_HEARTBEAT_MS = 1000;

export const NO_DATABASE = "PostgreSQL is out of reach, so this may be out of date. Pier goes on when it is back.";
export const NO_NATS = "NATS is out of reach, so this may be out of date. Pier goes on when it is back.";
export const OUTDATED = "A newer Pier has migrated the database, so this node takes no more work. Upgrade it.";
