/** The server's end of the process that holds one session's terminals. */

import { type ChildProcess, fork } from "node:child_process";
import { inPackage } from "../../../local/package.ts";
import { PierError } from "../../../protocol/errors.ts";
import { lastBytes } from "../../../protocol/text.ts";
import type { TerminalSize } from "../../../protocol/workspace/terminals.ts";
import { misconfigured } from "../../common/errors.ts";
import type { FromProcess, Reading, ToProcess } from "./messages.ts";

const SCRIPT = inPackage("dist/server/workspace/terminals/main.js");

/** Fast output is all short-lived garbage, for which V8 would otherwise set aside about 100 MB. */
const FLAGS = ["--max-semi-space-size=2"];

/** How long the process has to hang up its shells and end. */
const STOP_MS = 2000;
const STDERR_KEPT = 2048;

export interface ProcessListener {
  ended(terminal: string): void;
  /** The process has gone, and all its terminals with it. `stderr` is the end of what it printed. */
  lost(stderr: string): void;
}

export type TerminalHost = Pick<TerminalProcess, "open" | "read" | "send" | "stop">;

export class TerminalProcess {
  private readonly child: ChildProcess;
  private readonly exited = Promise.withResolvers<void>();
  private readonly awaited = new Map<number, PromiseWithResolvers<Reading | undefined>>();
  private lastRequest = 0;

  constructor(listener: ProcessListener) {
    // Pier's secrets were taken out of the environment when it read them. Its other settings stay behind too.
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("PIER_")));
    const stdio = ["ignore", "ignore", "pipe", "ipc"] as const;
    this.child = fork(SCRIPT, { env, execArgv: FLAGS, stdio: [...stdio], detached: true });

    let stderr = "";
    this.child.stderr?.setEncoding("utf8").on("data", (piece: string) => {
      stderr = lastBytes(stderr + piece, STDERR_KEPT);
    });
    this.child.on("message", (message: FromProcess) => {
      if (message.type === "ended") return listener.ended(message.terminal);
      const asked = this.awaited.get(message.request);
      this.awaited.delete(message.request);
      if (message.error === undefined) asked?.resolve(message.reading);
      else asked?.reject(misconfigured(message.error));
    });
    // Node gives "error" in place of "exit" if the process could not start.
    this.child.on("exit", () => this.exited.resolve()).on("error", () => this.exited.resolve());
    void this.exited.promise.then(() => {
      for (const { reject } of this.awaited.values()) reject(lost());
      listener.lost(stderr);
    });
  }

  async open(terminal: string, cwd: string, size: TerminalSize): Promise<void> {
    await this.ask((request) => ({ type: "open", request, terminal, cwd, size }));
  }

  async read(terminal: string, after: number | undefined): Promise<Reading> {
    const reading = await this.ask((request) => ({ type: "read", request, terminal, after })).catch(() => undefined);
    return reading ?? { ended: true, exitCode: null };
  }

  send(message: ToProcess): void {
    // Sending fails only when the process has gone, which its exit reports.
    this.child.send(message, () => {});
  }

  /** Resolves when the process has ended. */
  stop(): Promise<void> {
    if (this.child.connected) this.child.disconnect();
    const timer = setTimeout(() => this.child.kill("SIGKILL"), STOP_MS);
    return this.exited.promise.finally(() => clearTimeout(timer));
  }

  private ask(message: (request: number) => ToProcess): Promise<Reading | undefined> {
    if (!this.child.connected) return Promise.reject(lost());
    const answer = Promise.withResolvers<Reading | undefined>();
    this.awaited.set(++this.lastRequest, answer);
    this.send(message(this.lastRequest));
    return answer.promise;
  }
}

function lost(): PierError {
  return new PierError("internal", "The process for this session's terminals has ended. The server's log says why.");
}
