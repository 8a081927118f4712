import { execFileSync } from "node:child_process";
import { afterEach, expect, test, vi } from "vitest";
import { spawnWorker } from "../../../server/workers/spawn.ts";

afterEach(() => vi.unstubAllEnvs());

function flagsOfWorker(nodeOptions) {
  vi.stubEnv("NODE_OPTIONS", nodeOptions);
  const child = spawnWorker("many");
  child.kill("SIGKILL");
  return child.spawnargs.slice(1, -1);
}

test("a worker's heap is tuned with flags that this Node accepts", () => {
  const flags = flagsOfWorker("--max-old-space-size=512");
  expect(flags).toEqual(["--max-semi-space-size=16", "--heap-growing-percent=100"]);
  expect(execFileSync(process.execPath, [...flags, "--print", "'started'"], { encoding: "utf8" })).toBe("started\n");
});

test("a worker's heap is left alone once the young generation has been given a size", () => {
  expect(flagsOfWorker("--max-semi-space-size=32")).toEqual([]);
});
