/** Runs the shell commands that people type with `!`. */

import { once } from "node:events";
import type { UserBashEvent, UserBashEventResult } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { lastBytes } from "../../../protocol/text.ts";
import type { ShellCommand } from "../../common/entries.ts";
import { type ShellResult, shellMessage, withoutOutcome } from "../transcript/entries.ts";
import { toJson } from "../transcript/json.ts";
import type { AgentContext } from "./context.ts";

export class Shell {
  /** The command's abort signal. Set only while extensions inspect the command, during which they may open a dialog. */
  vetting: AbortSignal | undefined;
  private stop = new AbortController();
  private ended = Promise.resolve();

  /** @param ready Resolves when the extensions have started. An extension may want to run a command in its own way. */
  constructor(
    private readonly context: AgentContext,
    private readonly ready: Promise<void>,
  ) {}

  start(id: string, shell: ShellCommand): void {
    this.stop = new AbortController();
    // `run` fails only if a commit fails, and the server has then abandoned this agent.
    this.ended = this.run(id, shell).catch(() => {});
  }

  abort(): Promise<void> {
    this.stop.abort();
    this.context.session.abortBash();
    return this.ended;
  }

  private async run(id: string, shell: ShellCommand): Promise<void> {
    this.context.pending.expectShell(id, shell.by);
    const result = await this.execute(id, shell).catch((error: unknown) =>
      this.record(shell, withoutOutcome(messageOf(error))),
    );
    await this.context.commits.commit();
    // During a run pi delays the command's entry, so that it does not come between a tool call and its result.
    if (this.context.pending.expectsShell(id)) {
      this.context.pending.openCall({ id, position: 0, shell, result: toJson(shellMessage(shell, result)) });
      await this.context.commits.commit();
      if (result.cancelled) this.context.host.show({ type: "shellStopped", id });
      this.context.host.show({
        type: "toolOutput",
        id,
        text: String(result.output ?? ""),
        status: result.exitCode === 0 ? "done" : "failed",
      });
    }
    this.context.host.emit({ type: "shellEnded", id, json: toJson(result) });
  }

  private async execute(id: string, shell: ShellCommand): Promise<ShellResult> {
    const { command, exclude: excludeFromContext } = shell;
    const { signal } = this.stop;
    const cwd = this.context.session.sessionManager.getCwd();
    await Promise.race([this.ready, once(signal, "abort")]);
    const hook = signal.aborted ? undefined : await this.vet({ type: "user_bash", command, excludeFromContext, cwd });
    if (hook?.result) return this.record(shell, hook.result);
    if (signal.aborted) return this.record(shell, { ...withoutOutcome(""), cancelled: true });

    let tail = "";
    const print = (delta: string): void => {
      tail = lastBytes(tail + delta, LIMITS.liveOutputBytes);
      this.context.host.show({ type: "toolOutput", id, text: tail, status: "running" });
    };
    return this.context.session.executeBash(command, print, { id, excludeFromContext, operations: hook?.operations });
  }

  private vet(event: UserBashEvent): Promise<UserBashEventResult | undefined> {
    this.vetting = this.stop.signal;
    return this.context.session.extensionRunner.emitUserBash(event).finally(() => {
      this.vetting = undefined;
    });
  }

  private record({ command, exclude }: ShellCommand, result: ShellResult): ShellResult {
    this.context.session.recordBashResult(command, result, { excludeFromContext: exclude });
    return result;
  }
}
