/** One of pi's sessions, made to store each step before it takes the next. */

import { setTimeout as delay, setImmediate as nextTurnOfTheLoop } from "node:timers/promises";
import type { AgentSession, AgentSessionEvent, ExtensionError } from "@earendil-works/pi-coding-agent";
import { messageOf, PierError } from "../../protocol/errors.ts";
import type { SlashCommand } from "../../protocol/finding.ts";
import type { ThinkingLevel } from "../../protocol/snapshot.ts";
import type { Adjustment, Agent, AgentHost, Amendment, Departure, Inquiry } from "../session/agent.ts";
import type { Log } from "../session/environment.ts";
import type { Change, Chore, Prompt, ShellCommand, Tuning } from "../store/store.ts";
import { assertGated } from "./approvals.ts";
import { type CommandHost, commandActions } from "./command-actions.ts";
import { Courier } from "./courier.ts";
import { endedEarly, noticeData } from "./entries.ts";
import { extensionUi } from "./extension-ui.ts";
import { adjust, inquire, tune } from "./inquiries.ts";
import { NOTICE } from "./items.ts";
import type { Journal } from "./journal.ts";
import type { Models } from "./models.ts";
import { Narrator } from "./narrator.ts";
import { navigate } from "./navigation.ts";
import { relay, tellRecord } from "./records.ts";
import { Shell } from "./shell.ts";
import { slashCommands } from "./slash-commands.ts";
import { ToolCalls } from "./tool-calls.ts";
import { skipUnheardUpdates } from "./unheard.ts";

type LoopEvent = Parameters<Parameters<AgentSession["agent"]["subscribe"]>[0]>[0];

/** pi starts a run only from a message. This one is for the model alone. */
const RESUME = {
  customType: "pier.resume",
  content: "Your run was interrupted. Carry on from where it stopped.",
  display: false,
};

const NO_SHUTDOWN = "An extension asked pi to exit. A hosted session stays, so nothing was done.";

const STARTING_MS = 1000;

/** After these, pi may have appended an entry with no awaited listener to store it. */
const APPENDING_EVENTS = new Set<AgentSessionEvent["type"]>([
  "entry_appended",
  "compaction_end",
  "session_info_changed",
  "thinking_level_changed",
  "message_end",
]);

export class PiAgent implements Agent {
  private readonly calls: ToolCalls;
  private readonly narrator: Narrator;
  private readonly courier: Courier;
  private readonly shell: Shell;
  private extensionsStarted = Promise.resolve();
  /** The last refusal that an extension was given, which is in the transcript already. */
  private refusal: string | undefined;
  private pendingSave: Promise<void> | undefined;
  private closed = false;
  /** Resolves if an extension starts a run after `close`. */
  private readonly restless = Promise.withResolvers<void>();

  constructor(
    private readonly session: AgentSession,
    private readonly journal: Journal,
    private readonly host: AgentHost,
    private readonly models: Models,
    private readonly log: Log,
  ) {
    this.calls = new ToolCalls(journal, host);
    this.narrator = new Narrator(journal, this.calls, host);
    this.courier = new Courier(session, journal, host);
    this.shell = new Shell(session, journal, host);
  }

  get idle(): boolean {
    return this.session.isIdle;
  }

  get runningShell(): string | undefined {
    return this.shell.running;
  }

  start(): void {
    const { session, host } = this;
    session.subscribe((event) => this.observe(event));
    session.agent.subscribe((event) => this.checkpoint(event));
    this.enforceCap();

    const stopSignals = (): (AbortSignal | undefined)[] => [session.agent.signal, this.shell.vetting];
    this.extensionsStarted = session
      .bindExtensions({
        mode: "rpc",
        uiContext: extensionUi(session.extensionRunner.getUIContext(), host, stopSignals),
        commandContextActions: commandActions(session, this.commandHost()),
        shutdownHandler: () => host.display({ type: "notify", level: "warning", text: NO_SHUTDOWN }),
        onError: (error) => this.reportExtension(error),
      })
      .catch((error: unknown) =>
        this.log.error({ session: this.session.sessionId, err: error }, "extensions failed to start"),
      )
      .then(() => void this.saveSoon());
  }

  run(prompt: Prompt | undefined, signal: AbortSignal): Promise<void> {
    return this.supervise(signal, prompt, async () => {
      await this.extensionsStarted;
      await this.settle(signal);
      if (this.closed) return;
      if (prompt) await this.courier.prompt(prompt, signal);
      else if (!signal.aborted) await this.session.sendCustomMessage(RESUME, { triggerTurn: true });
    });
  }

  follow(signal: AbortSignal): Promise<void> {
    return this.supervise(signal, undefined, async () => {});
  }

  perform(chore: Chore, signal: AbortSignal): Promise<void> {
    return this.supervise(signal, undefined, async () => {
      await this.extensionsStarted;
      if (signal.aborted || this.closed) return;
      if (chore.type === "navigate") {
        await navigate(this.session, chore).catch((error: unknown) => this.note("navigation_failed", messageOf(error)));
      } else {
        // pi's event tells of a failure.
        await this.session.compact(chore.instructions).catch(() => {});
      }
    });
  }

  startShell(id: string, shell: ShellCommand): void {
    this.shell.start(id, shell, this.extensionsStarted);
  }

  abortShell(): Promise<void> {
    return this.shell.abort();
  }

  async commands(): Promise<SlashCommand[]> {
    // Extensions add skills as they start, but one may also be waiting there for an answer.
    await Promise.race([this.extensionsStarted, delay(STARTING_MS, undefined, { ref: false })]);
    return slashCommands(this.session);
  }

  async setModel(name: string): Promise<void> {
    await this.session.setModel(await this.models.find(name));
  }

  setThinkingLevel(level: ThinkingLevel): void {
    setThinkingLevel(this.session, level);
  }

  tune(tuning: Tuning): void {
    tune(this.session, tuning);
  }

  abortRetry(): void {
    this.session.abortRetry();
  }

  inquire(inquiry: Inquiry): string {
    return inquire(this.session, inquiry);
  }

  adjust(adjustment: Adjustment): Promise<string> {
    return adjust(this.session, this.models, adjustment);
  }

  async permits(departure: Departure): Promise<boolean> {
    await this.extensionsStarted;
    return !(await this.session.extensionRunner.emit(departure))?.cancel;
  }

  amend(amendment: Amendment): void {
    if (amendment.type === "name") this.session.setSessionName(amendment.name);
    else this.session.sessionManager.appendCustomEntry(NOTICE, noticeData(amendment));
  }

  drain(): Change {
    return this.journal.drain();
  }

  /** In this order: `dispose` alone would drop the reply in flight and leave MCP servers running. */
  async close(): Promise<void> {
    this.closed = true;
    try {
      await Promise.all([Promise.race([this.session.abort(), this.restless.promise]), this.shell.abort()]);
      await this.session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
    } finally {
      this.session.dispose();
    }
  }

  private enforceCap(): void {
    const { agent } = this.session;
    const { finishTurn } = agent;
    agent.finishTurn = async (turn, signal) => {
      const decision = await finishTurn?.(turn, signal);
      if (!this.host.capped) return decision ?? undefined;
      // Ending the loop alone would leave pi free to retry, to compact, or to take an extension's follow-up.
      void this.session.abort();
      return { action: "end" };
    };
  }

  private commandHost(): CommandHost {
    return {
      branchOut: async (point) => {
        const other = (await this.host.branchOut(point)) as PiAgent;
        this.note("branched_out", `An extension ${point ? "forked this session" : "started a new session"}.`);
        await other.extensionsStarted;
        return { session: other.session, save: () => other.host.save() };
      },
      refused: (error) => {
        this.refusal = messageOf(error);
        this.note("command_failed", this.refusal);
      },
      reloading: () => this.host.display({ type: "reset" }),
    };
  }

  private note(code: string, text: string): void {
    this.amend({ type: "notice", code, text });
    void this.saveSoon();
  }

  private async supervise(signal: AbortSignal, prompt: Prompt | undefined, begin: () => Promise<void>): Promise<void> {
    const abort = (): void => void this.session.abort();
    signal.addEventListener("abort", abort);
    let undelivered: string[];
    try {
      await begin();
      await this.settle(signal);
    } finally {
      signal.removeEventListener("abort", abort);
      undelivered = this.courier.recall();
    }
    if (prompt && undelivered.includes(prompt.id) && !signal.aborted)
      throw new Error("pi ended the run without taking it.");
  }

  /** Waits for pi, and for any run that an extension starts the moment pi is done. */
  private async settle(signal: AbortSignal): Promise<void> {
    do {
      await (signal.aborted ? this.session.abort() : this.session.waitForIdle());
      await nextTurnOfTheLoop();
    } while (!this.session.isIdle);
  }

  /** pi waits for this listener, and ends the run if it throws. That is what keeps the store ahead of the agent. */
  private async checkpoint(event: LoopEvent): Promise<void> {
    switch (event.type) {
      case "agent_start":
        skipUnheardUpdates(this.session.extensionRunner);
        await this.admitRun();
        return this.courier.joinFollowUps();
      case "turn_start":
      case "message_end":
        return this.host.save();
      case "tool_execution_start":
        return this.calls.prepare(this.session.sessionManager.getCwd(), event);
      case "tool_execution_end":
        return this.calls.ended(event);
      case "turn_end":
        if (event.message.role === "assistant" && endedEarly(event.message.stopReason)) return;
        return this.courier.steer();
    }
  }

  private async admitRun(): Promise<void> {
    try {
      assertGated(this.session);
      await this.host.runStarted();
    } catch (refusal) {
      // An extension may start another run whenever one ends. pi then is never idle, and never lets go of the thread.
      if (this.closed) this.restless.resolve();
      await nextTurnOfTheLoop();
      throw refusal;
    }
  }

  /** pi does not wait for this listener, and a throw in it could lose the user's message. */
  private observe(event: AgentSessionEvent): void {
    try {
      this.narrator.hear(event);
      if (event.type === "message_start" || event.type === "message_end") this.courier.hear(event);
      if (event.type === "compaction_end" && event.errorMessage) this.note("compaction_failed", event.errorMessage);
      const stored = APPENDING_EVENTS.has(event.type) ? this.saveSoon() : undefined;
      if (this.host.tap) relay(this.host.tap, event, stored);
    } catch (error) {
      this.log.error({ session: this.session.sessionId, err: error }, `could not show ${event.type}`);
    }
  }

  private saveSoon(): Promise<void> {
    this.pendingSave ??= nextTurnOfTheLoop().then(() => {
      this.pendingSave = undefined;
      return this.closed ? undefined : this.host.save();
    });
    // The host deals with a failure, by abandoning this agent.
    this.pendingSave.catch(() => {});
    return this.pendingSave;
  }

  private reportExtension({ extensionPath, event, error }: ExtensionError): void {
    this.log.warn({ session: this.session.sessionId, extension: extensionPath, event, error }, "an extension failed");
    const record = { type: "extension_error", extensionPath, event, error };
    tellRecord(this.host.tap, record);
    // Whoever typed the command would otherwise see nothing happen.
    if (event === "command" && error !== this.refusal) this.note("command_failed", `${extensionPath}: ${error}`);
  }
}

/** Refuses a level that the model lacks, where pi would quietly pick another. */
export function setThinkingLevel(session: AgentSession, level: ThinkingLevel): void {
  const levels = session.getAvailableThinkingLevels();
  if (!levels.includes(level)) {
    throw new PierError("invalid_request", `This model has no thinking level "${level}". Use: ${levels.join(", ")}.`);
  }
  session.setThinkingLevel(level);
}
