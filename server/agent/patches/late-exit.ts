/**
 * Keeps pi from losing a command's output when the thread is busy.
 *
 * pi stops reading a child's pipes 100 ms after the child has exited. Node can report an exit before it has read the
 * pipes at all, and timers run before its next read. So if other sessions then block the thread for that long, the output
 * is lost. This patch holds an exit back until Node has read from the pipes once more.
 */

import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { setImmediate } from "node:timers";

/** `onexit` emits the child's events. `code` is negative if the child could not be started. */
type WithHandle = ChildProcess & { _handle: { onexit(code: number, signal: string): void } };

let isApplied = false;

/** pi's children cannot be told from the others, so this applies to every child of the process. */
export function readOutputBeforeExit(): void {
  if (!isApplied) subscribe("child_process", (event) => holdExit((event as { process: WithHandle }).process));
  isApplied = true;
}

function holdExit(child: WithHandle): void {
  const handle = child._handle;
  const { onexit } = handle;
  handle.onexit = (code, signal) => {
    const report = (): void => onexit.call(handle, code, signal);
    const mayHaveOutput = code >= 0 && (child.stdout?.readable || child.stderr?.readable);
    // The first callback runs in this turn of the event loop, and the second after the next turn's reads.
    if (mayHaveOutput) setImmediate(() => setImmediate(report));
    else report();
  };
}
