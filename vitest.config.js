import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

/** These suites run a second time, with their agents in workers. Starting those takes seconds, so most wait for the soak. */
const ON_WORKERS = process.env.PIER_TEST_SOAK
  ? ["server/session/**/*", "server/agent/{extensions,setup}/*", "server/gateway/pi-rpc", "faults/*", "e2e/parity"]
  : ["server/session/run/queue"];

/** What every run of the tests has in common. */
export const common = {
  globalSetup: [
    "test/support/services/programs.ts",
    "test/support/release/releases.ts",
    "test/support/previous-pi/install.ts",
    "test/support/bundles/setup.ts",
  ],
  setupFiles: "test/support/isolate.ts",
  // By default a machine with two cores runs one file at a time, though the tests spend much of it waiting.
  maxWorkers: Math.max(2, availableParallelism() - 1),
  // Only a hung test should ever meet these, even on a slow machine.
  testTimeout: 60_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 30_000, interval: 10 } },
};

const { globalSetup, ...forEachProject } = common;

export default defineConfig({
  test: {
    globalSetup,
    maxWorkers: common.maxWorkers,
    projects: [
      { test: { ...forEachProject, name: "all", include: ["test/**/*.test.ts"] } },
      {
        test: {
          ...forEachProject,
          name: "workers",
          include: ON_WORKERS.map((files) => `test/${files}.test.ts`),
          env: { PIER_TEST_WORKERS: "1" },
        },
      },
    ],
  },
});
