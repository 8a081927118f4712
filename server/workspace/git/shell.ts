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
const MOST_OUTPUT = 1024 * 1024;
const MOST_IDLE = 4;
const IDLE_MS = 60_000;

export interface Command {
  /** The program and its arguments. */
  words: string[];
  environment: NodeJS.ProcessEnv;
  /** Added to the environment. A shell can be used again for other variables, but not for another environment. */
  variables: Record<string, string>;
  timeoutMs: number;
}

const idle = new Set<Shell>();

/**
 * Resolves with what the command prints, in `latin1`. Resolves with undefined if it fails, takes too long or prints too
 * much, or if there is no shell. The caller then runs it in the usual way, so it must be safe to run twice.
 */
export async function tryInShell(command: Command): Promise<string | undefined> {
  if (process.platform === "win32") return undefined;
  try {
    const waiting = [...idle].find(({ environment }) => isDeepStrictEqual(environment, command.environment));
    return await (waiting ?? new Shell(command.environment)).run(command);
  } catch {
    return undefined;
  }
}

class Shell {
  private readonly child: ChildProcessByStdio<Socket, Socket, null>;
  private timer: NodeJS.Timeout | undefined;
  private running: (PromiseWithResolvers<string> & { output: string; endMark: string }) | undefined;

  constructor(readonly environment: NodeJS.ProcessEnv) {
    // It leads a process group, so that it can be ended with its command. It also ends when this process does, since its
    // input then closes.
    const child = spawn("/bin/sh", { cwd: "/", env: environment, stdio: ["pipe", "pipe", "ignore"], detached: true });
    this.child = child as ChildProcessByStdio<Socket, Socket, null>;
    this.child.on("error", () => this.end()).on("exit", () => this.end());
    this.child.stdin.on("error", () => this.end());
    this.child.stdout.setEncoding("latin1").on("data", (piece: string) => this.read(piece));
    for (const handle of [this.child, this.child.stdin, this.child.stdout]) handle.unref();
  }

  run({ words, variables, timeoutMs }: Command): Promise<string> {
    idle.delete(this);
    // While the command runs, this timer is all that keeps the process alive.
    this.endAfter(timeoutMs);
    const endMark = newId();
    this.running = { ...Promise.withResolvers<string>(), output: "", endMark };
    const assignments = Object.entries(variables).map(([name, value]) => `${name}=${singleQuoted(value)}`);
    const line = [...assignments, ...words.map(singleQuoted)].join(" ");
    this.child.stdin.write(`${line} </dev/null || exit\nprintf %s ${singleQuoted(endMark)}\n`);
    return this.running.promise;
  }

  private read(piece: string): void {
    const { running } = this;
    if (!running || running.output.length + piece.length > MOST_OUTPUT) {
      this.end();
      return;
    }
    running.output += piece;
    if (!running.output.endsWith(running.endMark)) return;

    this.running = undefined;
    running.resolve(running.output.slice(0, -running.endMark.length));
    idle.add(this);
    this.endAfter(idle.size > MOST_IDLE ? 0 : IDLE_MS).unref();
  }

  private endAfter(ms: number): NodeJS.Timeout {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.end(), ms);
    return this.timer;
  }

  private end(): void {
    const { pid, exitCode, signalCode } = this.child;
    idle.delete(this);
    clearTimeout(this.timer);
    this.running?.reject(new Error("The shell has ended."));
    this.running = undefined;
    if (pid !== undefined && exitCode === null && signalCode === null) killGroup(pid);
  }
}
