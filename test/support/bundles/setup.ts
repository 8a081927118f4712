/** Whether this run uses bundles of the dependencies, and making sure that they are there. See `build.ts`. */

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const BUNDLES = fileURLToPath(new URL("../../../.bundled", import.meta.url));

export const HOOK = fileURLToPath(new URL("hook.cjs", import.meta.url));

/** The soak loads every dependency as a user's Pier does. So does Node 22, on which the hook has not been tried. */
export const USES_BUNDLES =
  !process.env.PIER_TEST_SOAK && !process.env.PIER_TEST_UNBUNDLED && Number.parseInt(process.versions.node, 10) >= 24;

/** Runs once, before all suites. */
export function setup() {
  if (!USES_BUNDLES) return;
  const script = fileURLToPath(new URL("build.ts", import.meta.url));
  const stamp = join(BUNDLES, ".made-from");
  // The bundles hold absolute paths, so they are of no use in a checkout that has moved.
  const inputs = [BUNDLES, readFileSync(script), readFileSync(join(BUNDLES, "../package-lock.json"))];
  const digest = createHash("sha256").update(inputs.join()).digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;

  // In a process of its own, since it imports pi, and vitest gives a global set-up no `import.meta.resolve`.
  execFileSync(process.execPath, [script], { stdio: "inherit" });
  writeFileSync(stamp, digest);
}
