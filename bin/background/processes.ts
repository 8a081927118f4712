/** Questions about other processes on this machine. */

import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";

const HAS_PROC = existsSync("/proc/self/fd");
const POLL_MS = 100;

/** False too if this user may not look at the process. */
export function hasOpen(pid: number, file: string): boolean {
  if (!Number.isInteger(pid) || pid <= 0) return false;
  if (HAS_PROC) return hasOpenByProc(pid, file);

  // On macOS lsof is in /usr/sbin, which a short PATH lacks.
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const { stdout } = spawnSync("lsof", ["-t", "-a", "-p", String(pid), "--", file], { env, encoding: "utf8" });
  return stdout?.trim() === String(pid);
}

function hasOpenByProc(pid: number, file: string): boolean {
  const wanted = identityOf(file);
  try {
    const descriptors = readdirSync(`/proc/${pid}/fd`);
    return wanted !== undefined && descriptors.some((name) => identityOf(`/proc/${pid}/fd/${name}`) === wanted);
  } catch {
    return false;
  }
}

function identityOf(path: string): string | undefined {
  try {
    const { dev, ino } = statSync(path, { bigint: true });
    return `${dev}:${ino}`;
  } catch {
    return undefined;
  }
}

export function hasEnded(pid: number): boolean {
  try {
    // A process that has ended keeps its id until its parent notices, which in a container can be never.
    if (HAS_PROC) return /^State:\s+[ZX]/m.test(readFileSync(`/proc/${pid}/status`, "utf8"));
    return !process.kill(pid, 0);
  } catch {
    return true;
  }
}

/** Resolves with whether `condition` came true in time. */
export async function waitFor(condition: () => boolean | Promise<boolean>, timeoutMs: number): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  while (!(await condition())) {
    if (performance.now() > deadline) return false;
    await delay(POLL_MS);
  }
  return true;
}
