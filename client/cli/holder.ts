/** How a terminal that holds a session introduces itself. */

import { hostname } from "node:os";
import { LIMITS } from "../../protocol/limits.ts";

export function machineName(): string {
  return hostname().slice(0, LIMITS.displayNameLength);
}

export function ownName(): string {
  return process.env.PIER_NAME?.trim() || "Owner";
}
