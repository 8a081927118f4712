/** Reads back all that a rewind promises about a directory. */

import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";

/** Each file and link by its path, with its bytes or its target and whether it is executable. `.git` is left out. */
export function contentsOf(root, inside = "") {
  const contents = {};
  const at = (path) => Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, "latin1")]);
  for (const name of readdirSync(at(inside), "latin1")) {
    if (name === ".git") continue;
    const path = inside + name;
    const stats = lstatSync(at(path));
    if (stats.isDirectory()) Object.assign(contents, contentsOf(root, `${path}/`));
    else if (stats.isSymbolicLink()) contents[path] = `→ ${readlinkSync(at(path))}`;
    else contents[path] = (stats.mode & 0o100 ? "executable " : "") + readFileSync(at(path), "latin1");
  }
  return contents;
}

export const modeOf = (root, path) => lstatSync(`${root}/${path}`).mode & 0o777;
