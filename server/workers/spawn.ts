/** Starts a worker's process. */

import { type ChildProcess, spawn } from "node:child_process";
import { inPackage } from "../../local/package.ts";

const SCRIPT = inPackage("dist/server/workers/process/start.js");

/** A read that never ends, as of a named pipe, keeps one of these. libuv's default of four would soon be used up. */
const FILE_THREADS = 32;

/**
 * Without a limit, loading pi would make V8 grow its young generation to about 100 MB, for good. A worker for many agents
 * gets more, since it would otherwise spend about a tenth of its CPU on collecting their garbage.
 */
const SEMI_SPACE_MB = { one: 8, many: 16 };

/**
 * How far the heap may grow between full collections. V8 would let it reach four times what is live, which in a busy worker
 * is hundreds of megabytes of garbage.
 */
const HEAP_GROWTH_PERCENT = 100;

/** How many agents a worker is started for. It can take any role all the same. */
export type AgentCount = keyof typeof SEMI_SPACE_MB;

/** Throws if the system refuses. */
export function spawnWorker(agents: AgentCount = "one"): ChildProcess {
  const child = spawn(process.execPath, [...heapFlags(agents), SCRIPT], {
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

/** A worker has the server's limits. Whoever has sized the young generation is tuning V8, so Pier then adds nothing. */
function heapFlags(agents: AgentCount): string[] {
  const limits = process.execArgv.filter((flag) => /^--max.(old|semi).space.size(.percentage)?=/.test(flag));
  if (/semi.space/.test([...limits, process.env.NODE_OPTIONS].join())) return limits;
  return [...limits, `--max-semi-space-size=${SEMI_SPACE_MB[agents]}`, `--heap-growing-percent=${HEAP_GROWTH_PERCENT}`];
}

/**
 * A server's first worker, which loads pi while the server loads its own code. It gets a copy of the environment, so
 * make it only once the options have taken their secrets out of that.
 */
export class EarlyWorker {
  private child: ChildProcess | undefined;

  constructor() {
    try {
      this.child = spawnWorker("many");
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
