/** Whether this run uses bundles, and making sure that they are there. See `build.ts`. */

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";

const inRoot = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));

/** Among the dependencies, since a sandbox can read those. */
export const BUNDLES = inRoot("node_modules/.cache/pier-bundles");

export const HOOK = join(BUNDLES, "hook.cjs");

/** The soak loads every module as a user's Pier does. So does Node 22, on which the hook has not been tried. */
export const USES_BUNDLES =
  !process.env.PIER_TEST_SOAK && !process.env.PIER_TEST_UNBUNDLED && Number.parseInt(process.versions.node, 10) >= 24;

/**
 * `NODE_OPTIONS` for the processes that a test starts. Given no size for its young generation, a server would set a
 * flag of V8's, and then it and its workers would keep replacing each other's code in the compile cache.
 */
export const CHILD_OPTIONS = USES_BUNDLES
  ? `--max-semi-space-size=8 --require ${JSON.stringify(join(BUNDLES, "child.cjs"))}`
  : "";

/** Runs once, before all suites. */
export function setup() {
  if (!USES_BUNDLES) return;
  bundleIfChanged("dependencies", "package-lock.json");
  bundleIfChanged("programs", "dist/.made-from");
}

/** @param source A file that changes whenever what is bundled does. */
function bundleIfChanged(part, source) {
  const [script, ...preloads] = ["build.ts", "hook.cjs", "child.cjs"].map((name) =>
    inRoot(`test/support/bundles/${name}`),
  );
  const stamp = join(BUNDLES, part, ".made-from");
  // The bundles hold absolute paths, so they are of no use in a checkout that has moved.
  const inputs = [BUNDLES, ...[script, ...preloads, inRoot(source)].map((path) => readFileSync(path))];
  const digest = createHash("sha256").update(inputs.join()).digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;

  // In a process of its own, since it imports pi, and vitest gives a global set-up no `import.meta.resolve`.
  execFileSync(process.execPath, [script, part], { stdio: "inherit" });
  for (const path of preloads) copyFileSync(path, join(BUNDLES, basename(path)));
  writeFileSync(stamp, digest);
}
