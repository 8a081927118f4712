/** Wraps one of pi's sessions, so that each step is stored before pi takes the next. */

import { setTimeout as delay } from "node:timers/promises";
import type { AgentSession, AgentSessionEvent, ExtensionError } from "@earendil-works/pi-coding-agent";
import { NOTICE } from "../../../local/pier-entries.ts";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import type { SlashCommand } from "../../../protocol/finding.ts";
import type { ThinkingLevel } from "../../../protocol/snapshot.ts";
import { nextTurn } from "../../common/clock.ts";
import type { PierEntry } from "../../common/entries.ts";
import type { Log } from "../../common/log.ts";
import type { ResultOf } from "../../common/port/envelopes.ts";
import type { Adjustment, Departure, Inquiry } from "../../common/port/pi-rpc.ts";
import type { SessionRequests } from "../../common/port/to-agent.ts";
import type { Tuning, Work } from "../../common/work.ts";
import { assertGated } from "../extensions/approvals.ts";
import { type CommandHost, commandActions } from "../extensions/command-actions.ts";
import { slashCommands } from "../extensions/slash-commands.ts";
import { extensionUi } from "../extensions/ui.ts";
import { endRunWhen } from "../patches/end-run.ts";
import { beforeEachStep, type LoopEvent, mayAppend } from "../patches/event-order.ts";
import { skipUnusedUpdates } from "../patches/skip-updates.ts";
import { Committer } from "../port/committer.ts";
import type { Host } from "../port/host.ts";
import { DEMO } from "../setup/demo.ts";
import { errorsOf } from "../setup/loader.ts";
import type { Choice, Models } from "../setup/models.ts";
import type { OwnWorker } from "../setup/options.ts";
import { endedEarly, noticeData } from "../transcript/entries.ts";
import { LiveEvents } from "./live-events.ts";
import { updateModel } from "./model-updates.ts";
import { navigate } from "./navigation.ts";
import type { PendingChanges } from "./pending-changes.ts";
import { PromptDelivery } from "./prompt-delivery.ts";
import { emitPiEvent, emitRecord } from "./raw-events.ts";
import { retryReply } from "./retry.ts";
import { adjust, inquire, tune } from "./rpc-queries.ts";
import { Shell } from "./shell.ts";
import { ToolCalls } from "./tool-calls.ts";

/** pi needs a message to start a run. This message is sent to the model, and is hidden from viewers. */
const RESUME = {
  customType: "pier.resume",
  content: "Your run was interrupted. Carry on from where it stopped.",
  display: false,
};

const NO_SHUTDOWN = "An extension asked pi to exit. A hosted session stays, so nothing was done.";

const STARTING_MS = 1000;

export interface Surroundings {
  models: Models;
  /** The open agents of this process, by session id. Each agent adds and removes itself. */
  agents: Map<string, PiAgent>;
  log: Log;
  dataDir: string | undefined;
  ownWorker: OwnWorker | undefined;
  /** The model with which a new session would start. */
  chooseDefault(): Promise<Choice | undefined>;
  /** Called when the agent has started, and what it did meanwhile is stored. */
  started(): void;
  /** Called when the agent has shut down. */
  closed(): void;
}

export class PiAgent {
  readonly shell: Shell;
  private readonly commits: Committer;
  private readonly calls: ToolCalls;
  private readonly liveEvents: LiveEvents;
  private readonly delivery: PromptDelivery;
  private readonly extensionsStarted = Promise.withResolvers<void>();
  /** The last refusal that an extension was given. It is already in the transcript, so it is not recorded again. */
  private refusal: string | undefined;
  private runsFinished = 0;
  private closing: Promise<void> | undefined;
  /** Resolves if an extension starts a run after `close`. */
  private readonly runAfterClose = Promise.withResolvers<void>();

  constructor(
    private readonly session: AgentSession,
    pending: PendingChanges,
    private readonly host: Host,
    private readonly surroundings: Surroundings,
  ) {
    this.commits = new Committer(host, () => pending.take());
    const context = { session, host, pending, commits: this.commits };
    this.calls = new ToolCalls(context, surroundings.dataDir);
    this.liveEvents = new LiveEvents(context, this.calls, (error) => this.logError(error, "could not show an event"));
    this.delivery = new PromptDelivery(context);
    this.shell = new Shell(context, this.extensionsStarted.promise);
  }

  get status(): ResultOf<SessionRequests, "status"> {
    const { ownWorker } = this.surroundings;
    return { idle: this.session.isIdle, stateful: ownWorker !== undefined, working: ownWorker?.hasWork() };
  }

  /** Starts the extensions but does not wait for them, since an extension may open a dialog as it starts. */
  async start(): Promise<void> {
    const { session, host } = this;
    this.surroundings.agents.set(session.sessionId, this);
    session.subscribe(this.liveEvents.onEvent);
    session.subscribe((event) => this.observe(event));
    beforeEachStep(session, (event) => this.checkpoint(event));
    endRunWhen(session, () => host.policy.capped);

    host.display({ type: "reset" });
    const stopSignals = (): (AbortSignal | undefined)[] => [session.agent.signal, this.shell.vetting];
    void session
      .bindExtensions({
        mode: "rpc",
        uiContext: extensionUi(session.extensionRunner.getUIContext(), host, stopSignals),
        commandContextActions: commandActions(session, this.commandHost()),
        shutdownHandler: () => host.display({ type: "notify", level: "warning", text: NO_SHUTDOWN }),
        onError: (error) => this.reportExtension(error),
      })
      .catch((error: unknown) => this.logError(error, "extensions failed to start"))
      .then(() => {
        this.commits.commitSoon();
        this.extensionsStarted.resolve();
        host.send({ type: "extensionsStarted" });
      });
    await this.commits.commit();
    this.surroundings.started();
  }

  /** Resolves when pi is idle, and all that it did is stored. */
  async run(work: Work, stop: AbortSignal): Promise<void> {
    const abort = (): void => void this.session.abort();
    stop.addEventListener("abort", abort);
    let undelivered: string[];
    try {
      if (work.type !== "extension") await this.extensionsStarted.promise;
      await this.begin(work, stop);
      await this.settle(stop);
    } finally {
      this.runsFinished++;
      stop.removeEventListener("abort", abort);
      undelivered = this.delivery.recall();
      await this.commits.commit();
    }
    if (work.type === "prompt" && undelivered.includes(work.prompt.id) && !stop.aborted) {
      throw new Error("pi ended the run without taking it.");
    }
  }

  append(entries: PierEntry[], tag: number): Promise<void> {
    return this.commits.commitTagged(tag, () => {
      for (const entry of entries) this.appendEntry(entry);
    });
  }

  async slashCommands(): Promise<SlashCommand[]> {
    // Extensions add skills as they start, so wait for them. Limit the wait, since one may be waiting on a dialog.
    await Promise.race([this.extensionsStarted.promise, delay(STARTING_MS, undefined, { ref: false })]);
    return slashCommands(this.session);
  }

  async setModel(name: string, tag: number): Promise<void> {
    const { models } = this.surroundings;
    await models.rereadIfValid();
    const { model, thinkingLevel } = await models.find(name);
    await this.session.setModel(model);
    if (thinkingLevel) this.session.setThinkingLevel(thinkingLevel);
    await this.commits.commitTagged(tag);
  }

  setThinkingLevel(level: ThinkingLevel, tag: number): Promise<void> {
    return this.commits.commitTagged(tag, () => setThinkingLevel(this.session, level));
  }

  tune(tuning: Tuning): void {
    tune(this.session, tuning);
  }

  abortRetry(): void {
    this.session.abortRetry();
  }

  inquire(inquiry: Inquiry): Promise<string[]> {
    return inquire(this.session, inquiry);
  }

  async adjust(adjustment: Adjustment): Promise<string> {
    const answer = await adjust(this.session, this.surroundings.models, adjustment);
    await this.commits.commit();
    return answer;
  }

  async permits(departure: Departure): Promise<boolean> {
    await this.extensionsStarted.promise;
    return !(await this.session.extensionRunner.emit(departure))?.cancel;
  }

  appendEntry(pierEntry: PierEntry): void {
    if (pierEntry.type === "name") this.session.setSessionName(pierEntry.name);
    else this.session.sessionManager.appendCustomEntry(NOTICE, noticeData(pierEntry));
  }

  close(): Promise<void> {
    this.closing ??= this.shutDown();
    return this.closing;
  }

  /**
   * Aborts and shuts down the extensions before `dispose`. On its own, `dispose` would drop the reply that is streaming
   * and leave MCP servers running.
   */
  private async shutDown(): Promise<void> {
    const { session } = this;
    const { agents, ownWorker, closed } = this.surroundings;
    if (agents.get(session.sessionId) === this) agents.delete(session.sessionId);
    try {
      await Promise.all([Promise.race([session.abort(), this.runAfterClose.promise]), this.shell.abort()]);
      const endedPrograms = ownWorker?.watchEnding();
      await session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
      const ended = endedPrograms?.() ?? [];
      if (ended.length > 0) this.appendEntry(endedNotice(ended));
    } finally {
      session.dispose();
      closed();
      await this.commits.commit();
    }
  }

  private async begin(work: Work, stop: AbortSignal): Promise<void> {
    const { session } = this;
    // A run that an extension has started must end first.
    if (work.type === "prompt" || work.type === "continue") await this.settle(stop);
    if (work.type !== "extension") await this.updateModel();
    // A prompt that was stopped this early still becomes a message, as it does in pi.
    if (this.closing || (stop.aborted && work.type !== "prompt")) return;

    switch (work.type) {
      case "prompt":
        return this.delivery.prompt(work.prompt, stop);
      case "continue":
        return work.retry ? retryReply(session, work.retry) : session.sendCustomMessage(RESUME, { triggerTurn: true });
      case "navigate":
        return navigate(session, work).catch((error: unknown) => this.note("navigation_failed", messageOf(error)));
      case "compact":
        // A failure is reported through pi's `compaction_end` event.
        await session.compact(work.instructions).catch(() => {});
    }
  }

  /** If this fails, as with a broken auth.json, the run goes ahead with the model that it has. */
  private async updateModel(): Promise<void> {
    const { models, chooseDefault } = this.surroundings;
    try {
      const notice = await updateModel(this.session, models, chooseDefault);
      if (notice) this.note("model_changed", notice);
    } catch (error) {
      this.logError(error, "could not bring the model up to date");
    }
  }

  private commandHost(): CommandHost {
    return {
      createSession: async (point) => {
        await this.commits.commit();
        const other = this.surroundings.agents.get(await this.host.endpoint.request("createSession", { point }));
        if (!other) throw new Error("The new session's agent was unloaded before it could be used.");
        this.note("branched_out", `An extension ${point ? "forked this session" : "started a new session"}.`);
        await other.extensionsStarted.promise;
        return { session: other.session, save: () => other.commits.commit() };
      },
      refused: (error) => {
        this.refusal = messageOf(error);
        this.note("command_failed", this.refusal);
      },
      reloading: () => {
        this.host.display({ type: "reset" });
        this.host.send({ type: "extensionsLoaded", errors: errorsOf(this.session) });
      },
    };
  }

  private note(code: string, text: string): void {
    this.appendEntry({ type: "notice", code, text });
    this.commits.commitSoon();
  }

  /** Waits until pi is idle, including after any run that an extension starts as soon as pi is done. */
  private async settle(signal: AbortSignal): Promise<void> {
    do {
      await (signal.aborted ? this.session.abort() : this.session.waitForIdle());
      await nextTurn();
    } while (!this.session.isIdle);
  }

  /**
   * pi waits for this listener, and ends the run if it throws. So pi never takes a step before the last one is stored.
   */
  private async checkpoint(event: LoopEvent): Promise<void> {
    switch (event.type) {
      case "agent_start":
        skipUnusedUpdates(this.session.extensionRunner);
        await this.admitRun();
        return this.delivery.joinFollowUps();
      case "turn_start":
        // pi reads the key anew for each request, so an endpoint that has moved would get its new key at its old address.
        if (this.session.model?.provider !== DEMO) await this.updateModel();
        return this.commits.commit();
      case "message_end":
        return this.commits.commit();
      case "tool_execution_start":
        return this.calls.prepare(this.session.sessionManager.getCwd(), event);
      case "tool_execution_end":
        return this.calls.ended(event);
      case "turn_end":
        if (event.message.role === "assistant" && endedEarly(event.message.stopReason)) return;
        // One of this turn's tool calls may have moved the directory. If so, the server stops the run.
        if (event.toolResults.length > 0) await this.host.checkDirectory().catch(() => {});
        return this.delivery.steer();
    }
  }

  private async admitRun(): Promise<void> {
    try {
      assertGated(this.session);
      await this.host.endpoint.request("runStarted", { runsFinished: this.runsFinished });
    } catch (refusal) {
      // An extension may start another run whenever one ends. pi would then never be idle, and never yield the thread.
      if (this.closing) this.runAfterClose.resolve();
      await nextTurn();
      throw refusal;
    }
  }

  /** pi does not wait for this listener. Throwing here could lose the user's message. */
  private observe(event: AgentSessionEvent): void {
    try {
      if (event.type === "message_start" || event.type === "message_end") this.delivery.onEvent(event);
      if (event.type === "compaction_end" && event.errorMessage) this.note("compaction_failed", event.errorMessage);
      const appends = mayAppend(event);
      if (appends) this.commits.commitSoon();
      emitPiEvent(this.host, event, appends);
    } catch (error) {
      this.logError(error, `could not follow ${event.type}`);
    }
  }

  private logError(err: unknown, message: string): void {
    this.surroundings.log.error({ session: this.session.sessionId, err }, message);
  }

  private reportExtension({ extensionPath, event, error }: ExtensionError): void {
    this.surroundings.log.warn(
      { session: this.session.sessionId, extension: extensionPath, event, error },
      "an extension failed",
    );
    const record = { type: "extension_error", extensionPath, event, error };
    emitRecord(this.host, record);
    // Whoever typed the command would otherwise see nothing happen.
    if (event === "command" && error !== this.refusal) this.note("command_failed", `${extensionPath}: ${error}`);
  }
}

/** Refuses a level that the model lacks. pi itself would silently pick another level. */
export function setThinkingLevel(session: AgentSession, level: ThinkingLevel): void {
  const levels = session.getAvailableThinkingLevels();
  if (!levels.includes(level)) {
    throw new PierError("invalid_request", `This model has no thinking level "${level}". Use: ${levels.join(", ")}.`);
  }
  session.setThinkingLevel(level);
}

function endedNotice(programs: string[]): PierEntry {
  const count = programs.length === 1 ? "a process" : `${programs.length} processes`;
  const text = `Unloading the agent ended ${count} that its extensions had started: ${[...new Set(programs)].join(", ")}.`;
  return { type: "notice", code: "processes_ended", text };
}
