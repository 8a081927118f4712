/** Starts the processes that are measured, and reads their costs from Linux's /proc. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { NOTES } from "./text.ts";

const MS_PER_TICK = 10;

/** What is to be undone when the current run ends. */
const cleanUps = [];

export const afterRun = (action) => void cleanUps.push(action);

export async function endRun() {
  for (const action of cleanUps.splice(0).reverse()) await action();
}

/** A home and an environment with nothing of the user's in them. */
export function sandbox() {
  const home = mkdtempSync(join(tmpdir(), "pier-bench-"));
  afterRun(() => rmSync(home, { recursive: true, force: true, maxRetries: 5 }));
  const put = (name, content) => {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), typeof content === "string" ? content : JSON.stringify(content), { mode: 0o755 });
  };
  put("work/notes.txt", NOTES);
  put("tmp/.keep", "");
  const PATH = `${join(home, "bin")}:${dirname(process.execPath)}:/usr/bin:/bin`;
  const env = {
    PATH,
    HOME: home,
    TMPDIR: join(home, "tmp"),
    PI_CODING_AGENT_DIR: join(home, "agent"),
    PI_OFFLINE: "1",
  };
  return { home, cwd: join(home, "work"), env, put };
}

export function start(program, args, { cwd, env, ipc = false }) {
  const stdio = ["ignore", "ignore", "pipe", ...(ipc ? ["ipc"] : [])];
  const child = spawn(program, args, { cwd, env, stdio, serialization: "advanced" });
  let stderr = "";
  child.stderr.on("data", (text) => {
    stderr = (stderr + text).slice(-4000);
  });
  const exited = once(child, "exit");
  const died = exited.then(() => Promise.reject(new Error(`${program} ended:\n${stderr}`)));
  died.catch(() => {});
  const stop = async (signal = "SIGKILL") => {
    if (child.exitCode !== null || child.signalCode !== null) return;
    for (const pid of family(child.pid)) signalIfRunning(pid, signal);
    await exited;
  };
  afterRun(stop);

  const total = (read) => family(child.pid).reduce((sum, pid) => sum + read(pid), 0);
  return {
    died,
    stop,
    endOfLog: () => stderr,
    /** The process itself comes first. */
    pids: () => family(child.pid),
    cpuMs: () => total((pid) => cpuMsOf(pid, { endedChildren: true })),
    mainThreadMs: () => cpuMsOf(`${child.pid}/task/${child.pid}`),
    residentBytes: () => total((pid) => bytesOf(pid, "status", "VmRSS")),
    /** A page that several processes share counts once in this. */
    pssBytes: () => total((pid) => bytesOf(pid, "smaps_rollup", "Pss")),
    peakBytes: () => total((pid) => bytesOf(pid, "status", "VmHWM")),
    /** Sends a message, and resolves with the next one back. */
    async ask(message) {
      child.send(message);
      return (await Promise.race([once(child, "message"), died]))[0];
    },
  };
}

/** A zombie, which waits only for its parent to notice, is not. */
export function isAlive(pid) {
  return !["", "Z"].includes(statOf(pid)[0]);
}

/** A process and all its descendants. */
function family(pid) {
  const children = readdirSync("/proc").filter((name) => /^\d+$/.test(name) && Number(statOf(name)[1]) === pid);
  return [pid, ...children.flatMap((child) => family(Number(child)))];
}

/** The fields after the process's name. */
function statOf(pid) {
  return readProc(pid, "stat").split(") ").at(-1).split(" ");
}

/** @param options.endedChildren Adds the children that the process has waited for, such as each run of git. */
function cpuMsOf(pid, { endedChildren = false } = {}) {
  const [user = 0, system = 0, childrenUser = 0, childrenSystem = 0] = statOf(pid).slice(11, 15).map(Number);
  return (user + system + (endedChildren ? childrenUser + childrenSystem : 0)) * MS_PER_TICK;
}

function bytesOf(pid, file, field) {
  return 1024 * Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readProc(pid, file))?.[1] ?? 0);
}

/** Empty for a process that has just ended. */
function readProc(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

/** A process may end by itself as soon as its parent has been killed. */
function signalIfRunning(pid, signal) {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}
