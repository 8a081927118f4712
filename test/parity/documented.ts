/** The names that the installed pi documents. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/files.ts";

const DOCS = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/docs");

/** The names in the first column of the page's tables, and those that open an item of a list as `NAME=value`. */
function namesIn(page) {
  const markdown = readFileSync(join(DOCS, page), "utf8");
  const cells = [...markdown.matchAll(/^\|([^|]*)\|/gm)].map(([, cell]) => cell);
  const inTables = cells.flatMap((cell) => [...cell.matchAll(/`([^`]+)`/g)]);
  const inLists = markdown.matchAll(/^- `(\w+)=/gm);
  return [...inTables, ...inLists].map(([, name]) => name);
}

export const SETTINGS = namesIn("settings.md");
export const VARIABLES = namesIn("environment-variables.md");
