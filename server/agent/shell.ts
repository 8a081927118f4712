/** Runs the shell commands that people type with `!`. */

import { once } from "node:events";
import type { AgentSession, UserBashEvent, UserBashEventResult } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { lastBytes } from "../../protocol/text.ts";
import type { AgentHost } from "../session/agent.ts";
import type { ShellCommand } from "../store/store.ts";
import { type ShellResult, shellMessage, withoutOutcome } from "./entries.ts";
import type { Journal } from "./journal.ts";
import { toJson } from "./json.ts";

export class Shell {
  /** The id of the command that is running. */
  running: string | undefined;
  /** Set while extensions look at the command, which they may do with a dialog. */
  vetting: AbortSignal | undefined;
  private stop = new AbortController();
  private ended = Promise.resolve();

  constructor(
    private readonly session: AgentSession,
    private readonly journal: Journal,
    private readonly host: AgentHost,
  ) {}

  /** @param ready Resolves when the extensions, which may want to run the command their own way, have started. */
  start(id: string, shell: ShellCommand, ready: Promise<void>): void {
    this.running = id;
    this.stop = new AbortController();
    this.host.show({ type: "shellStarted", id, command: shell.command, by: shell.by });
    // The host deals with a failed write, by abandoning this agent.
    this.ended = this.run(id, shell, ready).catch(() => {});
  }

  abort(): Promise<void> {
    this.stop.abort();
    this.session.abortBash();
    return this.ended;
  }

  private async run(id: string, shell: ShellCommand, ready: Promise<void>): Promise<void> {
    this.journal.expectShell(id, shell.by);
    const result = await this.execute(id, shell, ready).catch((error: unknown) =>
      this.record(shell, withoutOutcome(messageOf(error))),
    );
    this.running = undefined;
    await this.host.save();
    // During a run pi holds the entry back, so that it does not come between a tool call and its result.
    if (this.journal.expectsShell(id)) {
      this.journal.openCall({ id, position: 0, shell, result: toJson(shellMessage(shell, result)) });
      await this.host.save();
      this.host.show({
        type: "toolOutput",
        id,
        text: result.output,
        status: result.exitCode === 0 ? "done" : "failed",
      });
    }
    this.host.tap?.tell({ type: "shellEnded", id, json: toJson(result) });
  }

  private async execute(id: string, shell: ShellCommand, ready: Promise<void>): Promise<ShellResult> {
    const { command, exclude: excludeFromContext } = shell;
    const { signal } = this.stop;
    const cwd = this.session.sessionManager.getCwd();
    await Promise.race([ready, once(signal, "abort")]);
    const hook = signal.aborted ? undefined : await this.vet({ type: "user_bash", command, excludeFromContext, cwd });
    if (hook?.result) return this.record(shell, hook.result);
    if (signal.aborted) return this.record(shell, { ...withoutOutcome(""), cancelled: true });

    let tail = "";
    const print = (delta: string): void => {
      tail = lastBytes(tail + delta, LIMITS.liveOutputBytes);
      this.host.show({ type: "toolOutput", id, text: tail, status: "running" });
    };
    return this.session.executeBash(command, print, { id, excludeFromContext, operations: hook?.operations });
  }

  private vet(event: UserBashEvent): Promise<UserBashEventResult | undefined> {
    this.vetting = this.stop.signal;
    return this.session.extensionRunner.emitUserBash(event).finally(() => {
      this.vetting = undefined;
    });
  }

  private record({ command, exclude }: ShellCommand, result: ShellResult): ShellResult {
    this.session.recordBashResult(command, result, { excludeFromContext: exclude });
    return result;
  }
}
