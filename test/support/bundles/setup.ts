/** Whether this run uses bundles, and making sure that they are there. See `build.ts`. */

import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const inRoot = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
const script = (name) => inRoot(`test/support/bundles/${name}`);

/** Among the dependencies, since a sandbox can read those. */
export const BUNDLES = inRoot("node_modules/.cache/pier-bundles");

export const HOOK = join(BUNDLES, "hook.cjs");

/** The compile cache that `child.cjs` uses. */
export const COMPILED = join(BUNDLES, "compiled");

const SNAPSHOT = join(BUNDLES, "node/snapshot.blob");

const PRELOADS = ["hook.cjs", "child.cjs"];
const SCRIPTS = [...PRELOADS, "build.ts", "setup.ts", "snapshot.cjs", "warm.ts"];

/** A process that a test starts ends before optimised code has paid for its compilation. */
const V8_FLAGS = ["--no-turbofan", "--no-maglev"];

/** The soak loads every module as a user's Pier does. So does Node 22, on which the hook has not been tried. */
export const USES_BUNDLES =
  !process.env.PIER_TEST_SOAK && !process.env.PIER_TEST_UNBUNDLED && Number.parseInt(process.versions.node, 10) >= 24;

/** conda-forge builds Node without a start-up snapshot, so each process would compile Node's own modules. */
const NEEDS_SNAPSHOT = !process.config.variables.node_use_node_snapshot;

/**
 * `NODE_OPTIONS` for the processes that a test starts. Given no size for its young generation, a server would set a
 * flag of V8's, and then it and its workers would keep replacing each other's code in the compile cache.
 */
export const CHILD_OPTIONS = USES_BUNDLES
  ? [
      "--max-semi-space-size=8",
      ...(NEEDS_SNAPSHOT ? [`--snapshot-blob ${JSON.stringify(SNAPSHOT)}`] : []),
      `--require ${JSON.stringify(join(BUNDLES, "child.cjs"))}`,
    ].join(" ")
  : "";

/** Runs once, before all suites. */
export function setup() {
  if (!USES_BUNDLES) return;
  const [lock, build] = ["package-lock.json", "dist/.made-from"].map((path) => readFileSync(inRoot(path)));
  makeIfChanged("node", "", prepareNode);
  makeIfChanged("dependencies", lock, bundle);
  makeIfChanged("programs", build, bundle);
  makeIfChanged("compiled", lock, warmCache);
}

/** @param source Something that changes whenever what the part is made from does. */
function makeIfChanged(part, source, make) {
  const folder = join(BUNDLES, part);
  const stamp = join(folder, ".made-from");
  // The bundles hold absolute paths, and only the Node that took a snapshot can start from it.
  const place = [BUNDLES, process.execPath, JSON.stringify([process.versions, process.config])];
  const inputs = [...place, ...SCRIPTS.map((name) => readFileSync(script(name))), source];
  const digest = createHash("sha256").update(inputs.join()).digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;

  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  make(part);
  writeFileSync(stamp, digest);
}

function prepareNode() {
  const node = (...args) => execFileSync(process.execPath, args, { env: {}, encoding: "utf8" });
  const valuesWith = (flags) => node(...flags, "--print-flag-values", "--eval", "0").split("\n");
  // V8 takes the snapshot's code only under the very same flags. Those that are set after the start imply no others.
  const defaults = new Set(valuesWith([]));
  const withImplied = valuesWith(V8_FLAGS).filter((flag) => !defaults.has(flag));
  writeFileSync(join(BUNDLES, "node/flags.json"), JSON.stringify(withImplied));
  if (NEEDS_SNAPSHOT) node(...V8_FLAGS, "--snapshot-blob", SNAPSHOT, "--build-snapshot", script("snapshot.cjs"));
  for (const name of PRELOADS) copyFileSync(script(name), join(BUNDLES, name));
}

/** In a process of its own, since it imports pi, and vitest gives a global set-up no `import.meta.resolve`. */
function bundle(part) {
  execFileSync(process.execPath, [script("build.ts"), part], { stdio: "inherit" });
}

/** The tests pass without this, so if Pier is too broken for it, they are left to say why. */
function warmCache() {
  const home = mkdtempSync(join(tmpdir(), "pier-"));
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    PI_CODING_AGENT_DIR: join(home, "agent"),
    PI_OFFLINE: "1",
    NODE_OPTIONS: CHILD_OPTIONS,
    NODE_DISABLE_COMPILE_CACHE: "1",
  };
  const options = { env, encoding: "utf8", timeout: 120_000, killSignal: "SIGKILL" };
  const { status, stderr } = spawnSync(process.execPath, [script("warm.ts"), home], options);
  if (status !== 0) console.warn(`Could not fill the compile cache, so the tests will be slower.\n${stderr}`);
  rmSync(home, { recursive: true, force: true });
}
