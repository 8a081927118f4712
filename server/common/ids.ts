import { randomBytes } from "node:crypto";

/** An id for a run, a queued prompt or a live item. It is short, because every frame of progress carries an id. */
export function newId(): string {
  return randomBytes(9).toString("base64url");
}
