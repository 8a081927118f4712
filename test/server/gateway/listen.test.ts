import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startServer } from "../../support/pier.ts";

const CROWD = 700;
const SYSTEM_LIMIT = "/proc/sys/net/core/somaxconn";
const systemAllows = existsSync(SYSTEM_LIMIT) && Number(readFileSync(SYSTEM_LIMIT, "utf8")) >= CROWD;

test.runIf(systemAllows)("a crowd can connect while the server's thread is busy", async () => {
  const { port } = new URL((await startServer()).url);
  const script = `
    const connecting = Array.from({ length: ${CROWD} }, () => events.once(net.connect(${port}, "127.0.0.1"), "connect"));
    Promise.all(connecting).then(() => process.exit(0));
  `;
  // This blocks the server's thread, so the system has to queue every connection.
  expect(spawnSync(process.execPath, ["--eval", script], { timeout: 30_000 }).status).toBe(0);
});
