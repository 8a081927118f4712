/** What the parts of a cluster's node share. */

import { PierError } from "../../protocol/errors.ts";
import type { Environment } from "../session/environment.ts";
import type { Sessions } from "../session/sessions.ts";
import type { Holding } from "../store/leases.ts";
import type { Bus } from "./bus.ts";
import type { ToNode } from "./messages.ts";

export interface Node {
  /** That of its lease. Undefined while it has none. */
  readonly id: string | undefined;
  readonly environment: Environment;
  readonly sessions: Sessions;
  readonly bus: Bus;
  readonly heartbeatMs: number;
  /** Which of the cluster's parts is away, in words. */
  readonly problem: string | null;
  /** Throws `not_found`. */
  holdingOf(session: string): Promise<Holding>;
  isAlive(node: string): Promise<boolean>;
  /** To this node itself too. */
  send(node: string, message: ToNode): void;
  /** Another node that has the directory, if one says so soon. */
  whoHas(cwd: string): Promise<string | undefined>;
}

export function unavailable(message: string): PierError {
  return new PierError("unavailable", message);
}

export const NO_DATABASE = "PostgreSQL is out of reach, so this may be out of date. Pier goes on when it is back.";
export const NO_NATS = "NATS is out of reach, so this may be out of date. Pier goes on when it is back.";
