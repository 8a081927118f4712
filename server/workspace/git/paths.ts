/**
 * File names as git prints them. A name need not be UTF-8, so it is kept in `latin1`, with one character for each byte.
 * Such a string can be handed back to git or to the file system unchanged.
 */

import { sep } from "node:path";

/** For a git command that prints names. */
export const BYTES = { encoding: "latin1" } as const;

/** At the start of a text that was read as `latin1`. */
export const BYTE_ORDER_MARK = /^\xef\xbb\xbf/;

export function toBytePath(text: string): string {
  return Buffer.from(text).toString("latin1");
}

/** The name as a person reads it. */
export function toText(path: string): string {
  return Buffer.from(path, "latin1").toString();
}

export function onDisk(root: string, path: string): Buffer {
  return Buffer.concat([Buffer.from(root + sep), Buffer.from(path, "latin1")]);
}

/** The input of a command that is given `-z --stdin`. */
export function nulSeparated(records: readonly string[]): Uint8Array {
  return Buffer.from(records.map((record) => `${record}\0`).join(""), "latin1");
}

/** The directories above a relative path, the outermost first. */
export function parentsOf(path: string): string[] {
  const parents: string[] = [];
  for (let end = path.indexOf("/"); end >= 0; end = path.indexOf("/", end + 1)) parents.push(path.slice(0, end));
  return parents;
}
