/** Installs the pi before the pinned one, apart from Pier's own dependencies, and only when the soak runs it. */

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SOAKING } from "../soak.ts";

const HERE = import.meta.dirname;

export const PREVIOUS_PI = join(HERE, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");

export function setup({ vitest }) {
  if (!SOAKING || !vitest.state.getPaths().some((path) => path.endsWith("terminal-and-browser.test.ts"))) return;
  const lock = readFileSync(join(HERE, "package-lock.json"), "utf8");
  const stamp = join(HERE, "node_modules/.made-from");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === lock) return;
  const flags = ["--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"];
  execFileSync("npm", ["ci", "--prefix", HERE, ...flags], { stdio: "inherit" });
  writeFileSync(stamp, lock);
}
