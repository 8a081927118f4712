/**
 * Follows the processes that a worker starts, whether pi starts them or an extension does.
 *
 * A child in the worker's own process group ends with that group. A detached child, such as a running shell tool, has a
 * group of its own, which is reported so that it can be ended too. A detached child that its starter has also
 * unreferenced was meant to be left in the background, and goes on as it would after pi.
 */

import { AsyncLocalStorage } from "node:async_hooks";
import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { basename } from "node:path";

interface Child {
  program: string;
  detached: boolean;
  unreferenced: boolean;
  /** It was started while the agent started, so it is a service and not a piece of work. */
  atStartUp: boolean;
  /** pi itself started it, as an MCP server, and starts it again when it is needed. */
  mcpServer: boolean;
}

/** Node calls this method of a new `ChildProcess` at once, for every way of starting one that does not block. */
type Spawning = ChildProcess & { spawn(options: { file: string; detached?: boolean }): unknown };

export class Children {
  private readonly running = new Map<number, Child>();
  private readonly startingUp = new AsyncLocalStorage<true>();

  /** @param changed Called in the same step in which a child starts, ends or is left in the background. */
  constructor(private readonly changed: () => void) {
    subscribe("child_process", (event) => this.follow((event as { process: Spawning }).process));
  }

  /** Runs `start`. Whatever that leads to, however late, counts as part of the agent's start-up. */
  duringStartUp(start: () => void): void {
    this.startingUp.run(true, start);
  }

  /** @param all Includes those that were left in the background. */
  groups(all: boolean): number[] {
    return [...this.running].filter(([, child]) => child.detached && (all || !child.unreferenced)).map(([pid]) => pid);
  }

  hasWork(): boolean {
    return [...this.running.values()].some(({ atStartUp, mcpServer }) => !atStartUp && !mcpServer);
  }

  /** What it returns names the programs that are running now, and that have ended by then or will with the worker. */
  watchEnding(): () => string[] {
    const before = [...this.running].filter(([, child]) => !child.mcpServer);
    const goesOn = (pid: number, child: Child): boolean =>
      child.detached && child.unreferenced && this.running.has(pid);
    return () => before.filter(([pid, child]) => !goesOn(pid, child)).map(([, { program }]) => program);
  }

  private follow(child: Spawning): void {
    const { spawn } = child;
    child.spawn = (options) => {
      const result = spawn.call(child, options);
      if (child.pid !== undefined) this.add(child, child.pid, options);
      return result;
    };
  }

  private add(process: ChildProcess, pid: number, { file, detached = false }: Parameters<Spawning["spawn"]>[0]): void {
    const atStartUp = this.startingUp.getStore() ?? false;
    const mcpServer = /@earendil-works.pi-mcp/.test(new Error().stack ?? "");
    const child = { program: basename(file), detached, unreferenced: false, atStartUp, mcpServer };
    const { unref } = process;
    process.unref = () => {
      unref.call(process);
      child.unreferenced = true;
      this.changed();
    };
    process.once("exit", () => {
      this.running.delete(pid);
      this.changed();
    });
    this.running.set(pid, child);
    this.changed();
  }
}
