/** How a terminal that holds a session finds the server, and introduces itself. */

import { hostname } from "node:os";
import { LIMITS } from "../../protocol/limits.ts";
import { type Located, locate } from "./locate.ts";

export function machineName(): string {
  return hostname().slice(0, LIMITS.displayNameLength);
}

export function ownName(): string {
  return process.env.PIER_NAME?.trim() || "Owner";
}

/** pi has no `--data-dir`, so `pier pi` passes that on in the environment. */
export function locateServer(): Located {
  return locate({ dataDir: process.env.PIER_DATA_DIR?.trim() || undefined });
}
