/**
 * Starts programs from a shell that is kept running.
 *
 * Node starts a program by forking itself. In a process of the server's size, that blocks the thread for milliseconds,
 * and costs several times the CPU of a short git command. A shell forks for next to nothing.
 */

import { type ChildProcessByStdio, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { isDeepStrictEqual } from "node:util";
import { singleQuoted } from "../../../local/quote.ts";
import { newId } from "../../common/ids.ts";
import { killGroup } from "../../common/kill.ts";

/** Output is gathered and returned whole, so it must be short enough not to block the thread. */
const MAX_OUTPUT_BYTES = 1024 * 1024;
const MAX_IDLE_SHELLS = 4;
const IDLE_MS = 60_000;

export interface Command {
  /** The program and its arguments. */
  words: string[];
  /** A shell is used again only for an equal environment. */
  environment: NodeJS.ProcessEnv;
  /** Set for this command only. The names are not quoted, so they must be constants. */
  variables: Record<string, string>;
  timeoutMs: number;
}

/** `output` is in `latin1`. A command has also `failed` if it printed too much, or if there is no shell. */
export type Outcome = { output: string } | "failed" | "timedOut";

const all = new Set<Shell>();
const idle = new Set<Shell>();

// Ctrl+C does not reach the shells. If this process is killed outright, each ends when its command has, as its input closes.
process.on("exit", () => {
  for (const shell of all) shell.end();
});

/** It does not say why a command failed. For that, the caller runs the command again in the usual way. */
export async function tryInShell(command: Command): Promise<Outcome> {
  if (process.platform === "win32") return "failed";
  try {
    const waiting = [...idle].find(({ environment }) => isDeepStrictEqual(environment, command.environment));
    return await (waiting ?? new Shell(command.environment)).run(command);
  } catch {
    return "failed";
  }
}

class Shell {
  private readonly child: ChildProcessByStdio<Socket, Socket, null>;
  private timer: NodeJS.Timeout | undefined;
  private running: (PromiseWithResolvers<Outcome> & { output: string; endMark: string }) | undefined;

  constructor(readonly environment: NodeJS.ProcessEnv) {
    // It leads a process group, so that it can be ended together with its command.
    const child = spawn("/bin/sh", { cwd: "/", env: environment, stdio: ["pipe", "pipe", "ignore"], detached: true });
    this.child = child as ChildProcessByStdio<Socket, Socket, null>;
    this.child.on("error", () => this.end()).on("exit", () => this.end());
    this.child.stdin.on("error", () => this.end());
    this.child.stdout.setEncoding("latin1").on("data", (piece: string) => this.read(piece));
    for (const handle of [this.child, this.child.stdin, this.child.stdout]) handle.unref();
    all.add(this);
  }

  run({ words, variables, timeoutMs }: Command): Promise<Outcome> {
    idle.delete(this);
    // While the command runs, this timer is all that keeps the process alive.
    this.endAfter(timeoutMs);
    const endMark = newId();
    this.running = { ...Promise.withResolvers<Outcome>(), output: "", endMark };
    const assignments = Object.entries(variables).map(([name, value]) => `${name}=${singleQuoted(value)}`);
    // Without `command`, bash would prefer a function of that name from the environment.
    const line = [...assignments, "command", ...words.map(singleQuoted)].join(" ");
    // The shell reports a failure by exiting, and a success by printing the mark.
    this.child.stdin.write(`${line} </dev/null || exit\nprintf %s ${singleQuoted(endMark)}\n`);
    return this.running.promise;
  }

  /** @param outcome What to report of a command that is still running. */
  end(outcome: Outcome = "failed"): void {
    const { pid, exitCode, signalCode } = this.child;
    all.delete(this);
    idle.delete(this);
    clearTimeout(this.timer);
    this.running?.resolve(outcome);
    this.running = undefined;
    if (pid !== undefined && exitCode === null && signalCode === null) killGroup(pid);
  }

  private read(piece: string): void {
    const { running } = this;
    if (!running || running.output.length + piece.length > MAX_OUTPUT_BYTES) {
      this.end();
      return;
    }
    running.output += piece;
    if (!running.output.endsWith(running.endMark)) return;

    this.running = undefined;
    running.resolve({ output: running.output.slice(0, -running.endMark.length) });
    idle.add(this);
    this.endAfter(idle.size > MAX_IDLE_SHELLS ? 0 : IDLE_MS).unref();
  }

  private endAfter(ms: number): NodeJS.Timeout {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.end("timedOut"), ms);
    return this.timer;
  }
}
