/** One of pi's sessions, made to store each step before it takes the next. */

import { setImmediate as nextTurnOfTheLoop } from "node:timers/promises";
import type { AgentSession, AgentSessionEvent, ExtensionError } from "@earendil-works/pi-coding-agent";
import { PierError } from "../../protocol/errors.ts";
import type { ThinkingLevel } from "../../protocol/snapshot.ts";
import type { Agent, AgentHost, Amendment } from "../session/agent.ts";
import type { Log } from "../session/environment.ts";
import type { Change, Prompt } from "../store/store.ts";
import { Courier } from "./courier.ts";
import { endedEarly } from "./entries.ts";
import { NOTICE } from "./items.ts";
import type { Journal } from "./journal.ts";
import type { Models } from "./models.ts";
import { Narrator } from "./narrator.ts";
import { ToolCalls } from "./tool-calls.ts";

type LoopEvent = Parameters<Parameters<AgentSession["agent"]["subscribe"]>[0]>[0];

/** pi starts a run only from a message. This one is for the model alone. */
const RESUME = {
  customType: "pier.resume",
  content: "Your run was interrupted. Carry on from where it stopped.",
  display: false,
};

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
  private extensionsStarted: Promise<void> | undefined;
  private pendingSave: NodeJS.Immediate | undefined;
  /** The user message that is on its way is the courier's. */
  private delivering = false;
  private closed = false;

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
  }

  get idle(): boolean {
    return this.session.isIdle;
  }

  start(): void {
    this.session.subscribe((event) => this.observe(event));
    this.session.agent.subscribe((event) => this.checkpoint(event));
    this.extensionsStarted = this.session
      .bindExtensions({ onError: (error) => this.reportExtension(error) })
      .catch((error: unknown) =>
        this.log.error({ session: this.session.sessionId, err: error }, "extensions failed to start"),
      )
      .then(() => this.saveSoon());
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

  async setModel(name: string): Promise<void> {
    await this.session.setModel(await this.models.find(name));
  }

  setThinkingLevel(level: ThinkingLevel): void {
    setThinkingLevel(this.session, level);
  }

  amend(amendment: Amendment): void {
    if (amendment.type === "name") this.session.setSessionName(amendment.name);
    else this.session.sessionManager.appendCustomEntry(NOTICE, { code: amendment.code, text: amendment.text });
  }

  drain(): Change {
    return this.journal.drain();
  }

  /** In this order: `dispose` alone would drop the reply in flight and leave MCP servers running. */
  async close(): Promise<void> {
    this.closed = true;
    try {
      await this.session.abort();
      await this.session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
    } finally {
      this.session.dispose();
      clearImmediate(this.pendingSave);
    }
  }

  private async supervise(signal: AbortSignal, prompt: Prompt | undefined, begin: () => Promise<void>): Promise<void> {
    const abort = (): void => void this.session.abort();
    signal.addEventListener("abort", abort);
    let undelivered: string | undefined;
    try {
      await begin();
      await this.settle(signal);
    } finally {
      signal.removeEventListener("abort", abort);
      undelivered = this.courier.recall();
    }
    if (prompt && undelivered === prompt.id && !signal.aborted) throw new Error("pi ended the run without taking it.");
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
        return this.host.runStarted();
      case "turn_start":
      case "message_end":
        return this.host.save();
      case "tool_execution_end":
        return this.calls.ended(event);
      case "turn_end":
        if (event.message.role === "assistant" && endedEarly(event.message.stopReason)) return;
        return this.courier.steer();
    }
  }

  /** pi does not wait for this listener, and a throw in it could lose the user's message. */
  private observe(event: AgentSessionEvent): void {
    try {
      this.narrator.hear(event);
      // Extensions can rewrite a message before it ends, so it is recognised at its start.
      if (event.type === "message_start") this.delivering ||= this.courier.recognises(event.message);
      if (event.type === "message_end" && event.message.role === "user" && this.delivering) {
        this.delivering = false;
        this.courier.delivered(event.message);
      }
      if (event.type === "compaction_end" && event.errorMessage) {
        this.amend({ type: "notice", code: "compaction_failed", text: event.errorMessage });
      }
      if (APPENDING_EVENTS.has(event.type)) this.saveSoon();
    } catch (error) {
      this.log.error({ session: this.session.sessionId, err: error }, `could not show ${event.type}`);
    }
  }

  private saveSoon(): void {
    if (this.closed) return;
    this.pendingSave ??= setImmediate(() => {
      this.pendingSave = undefined;
      // The host deals with a failure, by abandoning this agent.
      this.host.save().catch(() => {});
    });
  }

  private reportExtension({ extensionPath, event, error }: ExtensionError): void {
    this.log.warn({ session: this.session.sessionId, extension: extensionPath, event, error }, "an extension failed");
    // Whoever typed the command would otherwise see nothing happen.
    if (event === "command") this.amend({ type: "notice", code: "command_failed", text: `${extensionPath}: ${error}` });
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
