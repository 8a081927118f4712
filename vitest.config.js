import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

const SOAKING = Boolean(process.env.PIER_TEST_SOAK);

/** The soak runs these suites a second time, with their agents in workers. */
const ON_WORKERS = [
  "server/session/**/*",
  "server/agent/{extensions,setup}/*",
  "server/gateway/pi-rpc",
  // These two choose their agents themselves.
  "faults/!(simulation|workers)",
  "e2e/parity",
];

/**
 * These files change their process for good: they mock a module, or need one that nothing has patched yet.
 * All others share processes, since loading and warming up pi for each file would take a quarter of the time.
 */
const ISOLATED = [
  "server/access/roles",
  "server/agent/patches/*",
  "server/session/commands/approvals",
  "server/workspace/large",
];

/**
 * With no earlier run to go by, vitest starts the largest files first. These are small and slow, so they would be left
 * to run alone at the end, beside an idle core.
 */
const SMALL_AND_SLOW =
  /test\/(parity\/table|release\/surface|release\/running\/browser|server\/cluster\/workspace)\.test/;

class Sequencer extends BaseSequencer {
  async sort(files) {
    const sorted = await super.sort(files);
    const early = sorted.filter(({ moduleId }) => SMALL_AND_SLOW.test(moduleId));
    const order = sorted.filter((file) => !early.includes(file));
    // Apart, since each starts several processes at once.
    for (const [index, file] of early.entries()) order.splice(10 * (index + 1), 0, file);
    return order;
  }
}

/** What every run of the tests has in common. */
export const common = {
  globalSetup: [
    "test/support/services/programs.ts",
    "test/support/release/releases.ts",
    "test/support/previous-pi/install.ts",
    "test/support/bundles/setup.ts",
  ],
  setupFiles: "test/support/isolate.ts",
  // The tests spend much of their time waiting, so two cores carry three files.
  maxWorkers: Math.max(3, availableParallelism() - 1),
  restoreMocks: true,
  unstubEnvs: true,
  unstubGlobals: true,
  // Only a hung test should ever meet these, even on a slow machine.
  testTimeout: 120_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 60_000, interval: 40 } },
};

const { globalSetup, ...forEachProject } = common;
const project = (name, options) => ({ test: { ...forEachProject, name, ...options } });
const files = (patterns) => patterns.map((pattern) => `test/${pattern}.test.ts`);

const quick = [
  project("isolated", { include: files(ISOLATED) }),
  project("shared", { include: files(["**/*"]), exclude: [...files(ISOLATED), "**/node_modules"], isolate: false }),
];
const soak = [
  project("isolated", { include: files(["**/*"]) }),
  project("workers", { include: files(ON_WORKERS), env: { PIER_TEST_WORKERS: "1" } }),
];

export default defineConfig({
  test: {
    globalSetup,
    maxWorkers: common.maxWorkers,
    sequence: { sequencer: Sequencer },
    projects: SOAKING ? soak : quick,
  },
});
