/** The releases that today's code must stay compatible with, and their builds from git history. */

import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

// Not from files.ts, which imports vitest: a global set-up cannot.
const ROOT = fileURLToPath(new URL("../../..", import.meta.url));

const COMMITS = {
  "0.1.0": "688567d06f0640286951eadaab295d4714859856",
};

/** `root` is where it is built, and `records` is the folder of what was recorded from it. */
export const RELEASES = Object.entries(COMMITS).map(([version, commit]) => ({
  version,
  commit,
  root: join(ROOT, ".released", commit),
  records: join(ROOT, "test/release/records", version),
}));

/** Today's build, for the helpers that take either that or a release. */
export const TODAY = { root: ROOT };

/** Only the test files in these folders run a release, and so have to wait for its build. */
const NEEDS_BUILDS = /test[/\\]release[/\\](running|recording)[/\\]/;

export function isInHistory({ commit }) {
  return spawnSync("git", ["cat-file", "-e", `${commit}^{commit}`], { cwd: ROOT }).status === 0;
}

/** Runs once, before all suites, so that no test's time-out has to allow for an installation. */
export function setup({ vitest }) {
  if (!vitest.state.getPaths().some((path) => NEEDS_BUILDS.test(path))) return;
  for (const release of RELEASES) {
    if (isInHistory(release)) {
      prepare(release);
      continue;
    }
    const advice = `Its commit, ${release.commit}, is not in git's history. Use a full clone.`;
    if (process.env.PIER_TEST_REQUIRE_PROGRAMS) throw new Error(`The tests need Pier ${release.version}. ${advice}`);
    console.warn(`Skipping the tests that run Pier ${release.version}. ${advice}`);
  }
}

export function prepare(release) {
  extract(release);
  build(release);
}

function extract({ commit, root }) {
  if (existsSync(root)) return;
  // Renamed last, so that an extraction that was cut short is not mistaken for a whole one.
  const partial = `${root}.partial`;
  rmSync(partial, { recursive: true, force: true });
  mkdirSync(partial, { recursive: true });
  const archive = execFileSync("git", ["archive", commit], { cwd: ROOT, maxBuffer: Number.POSITIVE_INFINITY });
  execFileSync("tar", ["-xf", "-"], { cwd: partial, input: archive });
  renameSync(partial, root);
}

/** The release's own script installs from its own lock file, and does nothing if it has done so before. */
function build({ version, root }) {
  // vitest sets NODE_ENV to "test", which would make a development build.
  const env = { ...process.env, NODE_ENV: undefined, npm_config_prefer_offline: "true" };
  if (!existsSync(join(root, "dist"))) console.warn(`Building Pier ${version} in ${root}. This is needed only once.`);
  execFileSync(process.execPath, ["scripts/run.js", "build"], { cwd: root, env, stdio: "inherit" });
}
