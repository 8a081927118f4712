import { hash, randomBytes } from "node:crypto";

/** An id for a run, a queued prompt or a live item. It is short, because every frame of progress carries an id. */
export function newId(): string {
  return randomBytes(9).toString("base64url");
}

/** An id in the form of pi's own, which is the same for the same text. */
export function uuidOf(text: string): string {
  return hash("sha256", text).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}
