/** Starts a worker's process. */

import { type ChildProcess, spawn } from "node:child_process";
import { inPackage } from "../../local/package.ts";
import { heapFlags } from "./heap-flags.ts";

const SCRIPT = inPackage("dist/server/workers/process/start.js");

/** A read that never ends, as of a named pipe, keeps one of these. libuv's default of four would soon be used up. */
const FILE_THREADS = 32;

/** Throws if the system refuses. */
export function spawnWorker(flags: string[]): ChildProcess {
  const child = spawn(process.execPath, [...flags, SCRIPT], {
    env: { UV_THREADPOOL_SIZE: String(FILE_THREADS), ...process.env },
    stdio: ["ignore", "pipe", "pipe", "pipe", "pipe"],
    // In a process group of its own, so that it can be ended with its children, and Ctrl+C does not reach it.
    detached: true,
    windowsHide: true,
  });
  if (child.pid !== undefined) return child;

  // Node gives the reason only later, as an event that must have a listener.
  child.on("error", () => {});
  throw new Error("Pier could not start a worker. The machine may be out of memory, processes or open files.");
}

/**
 * A server's first worker, which loads pi while the server loads its own code. It gets a copy of the environment, so
 * make it only once the options have taken their secrets out of that.
 */
export class EarlyWorker {
  private child: ChildProcess | undefined;

  constructor() {
    try {
      this.child = spawnWorker(heapFlags("many"));
    } catch {
      // The pool tries again, and reports why it cannot start a worker.
    }
  }

  /** Gives the process to the first caller, unless it has ended meanwhile. */
  take(): ChildProcess | undefined {
    const { child } = this;
    this.child = undefined;
    return child?.exitCode === null && child.signalCode === null ? child : undefined;
  }

  /** Ends the process if nobody has taken it. It has no work and no children yet. */
  discard(): void {
    this.take()?.kill("SIGKILL");
  }
}
