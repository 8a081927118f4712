/** Changes several private files in a way that can be undone. */

import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** The content of each file by its path, or undefined for a file that is not to exist. */
export type Contents = Map<string, string | undefined>;

export function readFiles(paths: Iterable<string>): Contents {
  return new Map([...paths].map((path) => [path, existsSync(path) ? readFileSync(path, "utf8") : undefined]));
}

export function writeFiles(contents: Contents): void {
  for (const [path, content] of contents) {
    if (content === undefined) rmSync(path, { force: true });
    else writePrivately(path, content);
  }
}

/** Replaces the file, since writing into it would keep whatever mode it has. */
function writePrivately(path: string, content: string): void {
  const temporary = `${path}.${process.pid}.new`;
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(temporary, content, { mode: 0o600, flush: true });
    renameSync(temporary, path);
  } finally {
    rmSync(temporary, { force: true });
  }
}
