/**
 * The server's end of the port to a session's agent, from the agent's opening until it is unloaded or abandoned.
 *
 * When a write fails, the agent's memory holds changes that the store lacks. They cannot be undone, so the agent is
 * abandoned: nothing more that it does is stored or shown, and the next command builds a new agent from the store. An
 * agent that dies, stops answering or breaks the port's rules is abandoned in the same way.
 */

import type { Answer, Question } from "../../../protocol/dialogs.ts";
import { PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { firstBytes } from "../../../protocol/text.ts";
import { settlesWithin } from "../../common/clock.ts";
import type { PierEntry, ShellCommand } from "../../common/entries.ts";
import { Endpoint, type Handlers } from "../../common/port/endpoint.ts";
import { type Envelope, isEnvelope, type ParamsOf, type ResultOf } from "../../common/port/envelopes.ts";
import {
  FromAgent,
  type RequestsOfASession,
  SERVER_REQUESTS,
  type ServerRequests,
} from "../../common/port/from-agent.ts";
import type { Inquiry } from "../../common/port/pi-rpc.ts";
import { type AgentControl, AgentFailure, type Port, type PortListener } from "../../common/port/port.ts";
import {
  AGENT_REQUESTS,
  type ForkPoint,
  type Policy,
  type SessionRequests,
  type ToAgent,
} from "../../common/port/to-agent.ts";
import { notInSandbox } from "../../common/sandbox.ts";
import type { Change, Prompt, Receipt } from "../../common/state.ts";
import { checked } from "../../common/validate.ts";
import type { Work } from "../../common/work.ts";
import type { Deps } from "../deps.ts";
import { CANCELLED } from "../live/dialogs.ts";
import type { LiveState } from "../live/live-state.ts";
import { timeoutNotice } from "../notices.ts";
import { Deadline } from "../port/deadline.ts";
import { badMessage, errorFromAgent } from "../port/failures.ts";
import { describeStored } from "../port/jobs.ts";
import { Streams } from "../port/streams.ts";
import type { Plan, StoredState } from "../stored-state.ts";
import { AgentCommits, type Extra } from "./agent-commits.ts";
import { noteOwnWorker, policyOf, purposeOf } from "./agent-settings.ts";
import { ModelProxy } from "./model-proxy.ts";

/** How long tools and extensions get to shut down before the port is closed anyway. */
const CLOSE_MS = 5000;
/** Replaces `CLOSE_MS` for an agent that has already failed to answer or to stop. */
const CLOSE_STUCK_MS = 1000;

type Asked<Name extends keyof SessionRequests> = ParamsOf<SessionRequests, Name>;
type Answered<Name extends keyof SessionRequests> = ResultOf<SessionRequests, Name>;

/** What the agent's requests need of the runner. */
export interface AgentListener {
  runStarted(handle: AgentHandle): Promise<void>;
  beforeTools(): Promise<void>;
  checkDirectory(): Promise<void>;
  takePrompt(mode: "steer" | "followUp", commands: string[]): Promise<Prompt | undefined>;
  createSession(point: ForkPoint | undefined): Promise<string>;
  abandoned(handle: AgentHandle, reason: unknown): void;
  /** When the agent was last used. Undefined while it is in use. */
  idleSince(): number | undefined;
  unloadIfIdle(): Promise<void>;
}

export class AgentHandle implements PortListener {
  /** Rejects if the agent could not be built. */
  readonly opened: Promise<void>;
  isOpen = false;
  /** Resolves if the agent has to wait because every worker is busy. */
  readonly mustWait = Promise.withResolvers<void>();
  /** A person has agreed to run this agent without the extensions that failed to load. */
  extensionErrorsAccepted = false;
  /** The store has a branch that came from outside after this agent was opened. */
  lacksBranch = false;
  /** The requests, other than runs, that the agent has yet to answer. */
  unanswered = 0;
  /** The id of the `!` command that is running. */
  runningShell: string | undefined;
  /** Present while that command sets the directory up. Runs wait for it. */
  setUp: PromiseWithResolvers<void> | undefined;
  private readonly port: Port;
  private readonly endpoint: Endpoint<SessionRequests, ServerRequests>;
  private readonly streams = new Streams();
  private readonly commits: AgentCommits;
  private readonly ended = new AbortController();
  private policy: Policy;
  private closing: Promise<void> | undefined;
  private stuck = false;
  private runsSent = 0;
  /** Resolves when the end of the last run that was sent has been stored. */
  private lastRunEnded = Promise.resolve();

  /** @param madeBy The id of the session whose extension has just made this session, if any. */
  constructor(
    private readonly deps: Deps,
    private readonly stored: StoredState,
    private readonly live: LiveState,
    private readonly runner: AgentListener,
    madeBy: string | undefined,
  ) {
    this.commits = new AgentCommits(deps, stored, (plan) => this.commit(plan));
    this.policy = policyOf(stored, live);
    const models =
      stored.state.sandbox && new ModelProxy(deps, stored, this.ended.signal, (event) => this.notify(event));
    this.endpoint = new Endpoint<SessionRequests, ServerRequests>({
      send: (message) => this.port.send(message),
      own: AGENT_REQUESTS,
      theirs: SERVER_REQUESTS,
      handlers: { ...this.streams.handlers, ...this.handlers(), ...models?.handlers },
      mostUnderWay: stored.state.sandbox && LIMITS.sandboxRequests,
      toError: errorFromAgent,
    });
    live.startup.begin();
    this.port = deps.connect(purposeOf(stored, this.control(), madeBy), this);
    this.opened = this.open();
    // Whoever needs the agent waits for this. A prompt that was accepted early learns of a failure from its run.
    this.opened.catch(() => {});
  }

  get over(): boolean {
    return this.ended.signal.aborted;
  }

  /** Throws the reason why the agent was abandoned, if it was. */
  assertCurrent(): void {
    this.ended.signal.throwIfAborted();
  }

  /** An agent that does not answer in time is abandoned. */
  async request<Name extends keyof SessionRequests>(name: Name, params: Asked<Name>): Promise<Answered<Name>> {
    this.assertCurrent();
    // An extension's hook may be waiting for a person, or the agent for a worker.
    const excused = (): boolean => this.live.dialogs.waiting || this.live.startup.waiting;
    const deadline = new Deadline(this.deps.clock, excused, (reason) => this.abandonStuck(reason));
    this.unanswered++;
    return this.endpoint.request(name, params).finally(() => {
      this.unanswered--;
      deadline.cancel();
    });
  }

  /**
   * Resolves when the agent has finished the run, and all that it did is stored.
   * @param ended Resolves later, when the run's end has been stored too.
   */
  async run(work: Work, stop: AbortSignal, ended: Promise<void>): Promise<void> {
    this.assertCurrent();
    this.runsSent++;
    this.lastRunEnded = ended;
    if (work.type === "prompt") this.commits.authors.handedPrompt(work.prompt);
    await this.endpoint.request("run", { work }, stop).finally(() => this.commits.authors.runEnded());
  }

  /** Runs a shell command whose open call is already stored. */
  startShell(id: string, shell: ShellCommand, setsUp: boolean): void {
    if (setsUp) this.setUp = Promise.withResolvers();
    this.runningShell = id;
    this.commits.authors.handedShell(id, shell);
    this.live.items.startShell(id, shell);
    this.notify({ type: "startShell", id, shell });
  }

  /** Resolves with pi's answer, as pieces of JSON. */
  async inquire(inquiry: Inquiry): Promise<string[]> {
    const { parts } = await this.streams.withText((answer) => this.request("inquire", { inquiry, answer }));
    return parts;
  }

  /** Has the agent append entries of Pier's own, and stores `extra` in the same transaction. */
  append(entries: PierEntry[], extra?: Extra): Promise<void> {
    if (entries.length === 0) return this.commit(() => extra?.());
    return this.commits.withTag({ entries, extra }, (tag) => this.request("append", { entries, tag }));
  }

  /** Makes a request that changes one of pi's settings, and stores the receipt with the change. */
  changeSetting(receipt: Receipt | undefined, request: (tag: number) => Promise<void>): Promise<void> {
    return this.commits.withTag({ entries: [], extra: () => ({ receipt }) }, request);
  }

  /** Stores a change on which this agent depends. If the write fails, the agent is abandoned. */
  async commit(plan: Plan): Promise<void> {
    try {
      await this.stored.commit(async () => {
        this.assertCurrent();
        const change = await plan();
        // The panel is stored only along with other writes, since an extension can change a status many times a second.
        const panel = this.live.display.takeUnstored();
        if (!panel) return change;
        return { ...change, records: { ...change?.records, put: [...(change?.records?.put ?? []), panel] } };
      });
    } catch (error) {
      this.abandon(error);
      throw error;
    }
  }

  /** Called synchronously whenever a change to the session has been stored. */
  committed({ openCalls = [], closeCalls = [] }: Change): void {
    const ended = [...closeCalls, ...openCalls.flatMap(({ id, result }) => (result === null ? [] : id))];
    if (this.runningShell && ended.includes(this.runningShell)) {
      this.setUp?.resolve();
      this.runningShell = this.setUp = undefined;
    }
    this.sendPolicy();
  }

  /** Sends the agent its policy, if the policy has changed. */
  sendPolicy(): void {
    const before = this.policy;
    this.policy = policyOf(this.stored, this.live);
    if (JSON.stringify(before) !== JSON.stringify(this.policy)) this.notify({ type: "policy", policy: this.policy });
  }

  notify(message: Exclude<ToAgent, Envelope>): void {
    if (!this.over) this.port.send(message);
  }

  receive(unchecked: unknown): void {
    try {
      const message = checked(FromAgent, unchecked, "message");
      if (isEnvelope(message)) this.endpoint.receive(message);
      else if (!this.over) this.show(message);
    } catch (error) {
      this.abandon(badMessage(error));
    }
  }

  lost(reason: PierError): void {
    this.endpoint.close(reason);
    this.abandon(reason);
  }

  abandon(reason: unknown): void {
    if (this.over) return;
    this.end(reason);
    if (this.isOpen) this.live.events.emit({ type: "abandoned" });
    this.runner.abandoned(this, reason);
  }

  /** Abandons an agent that has failed to answer or to stop, and gives it less time than usual to close. */
  abandonStuck(reason: unknown): void {
    this.stuck = true;
    this.abandon(reason);
  }

  /** Ends the agent. Unless it was abandoned, any entries that its extensions append as they shut down are stored. */
  close(): Promise<void> {
    this.closing ??= this.windDown();
    return this.closing;
  }

  private async open(): Promise<void> {
    // Yield first, so that the runner has this handle before the agent sends any message.
    await Promise.resolve();
    const { deps, stored, streams } = this;
    this.live.dialogs.reopen();
    try {
      const chat = stored.state.chat !== null;
      await this.request("open", { ...describeStored(deps, stored, streams), chat, policy: this.policy });
      this.isOpen = true;
    } catch (error) {
      this.abandon(streams.failure ?? error);
      this.assertCurrent();
    } finally {
      streams.close();
    }
  }

  private async windDown(): Promise<void> {
    this.live.dialogs.shut();
    // Yield first, so that `closing` is set before any extension learns of the shutdown.
    await Promise.resolve();
    // An agent that is not open yet has nothing to store. Closing its port ends it.
    const patienceMs = this.stuck ? CLOSE_STUCK_MS : CLOSE_MS;
    if (this.isOpen) await settlesWithin(this.deps.clock, patienceMs, this.endpoint.request("close", {}));
    const reason = new PierError("busy", "The agent was unloaded meanwhile. Try again.");
    this.end(reason);
    this.endpoint.close(reason);
    this.streams.close();
    void this.port.close();
  }

  private end(reason: unknown): void {
    if (!this.over) this.live.startup.end();
    this.ended.abort(reason);
    this.endpoint.rejectAll(reason);
    this.commits.end(reason);
  }

  private control(): AgentControl {
    const { stored, live, runner, deps } = this;
    return {
      idleSince: () => runner.idleSince(),
      unloadIfIdle: () => runner.unloadIfIdle(),
      setWaiting: (waiting) => {
        if (!this.over) live.startup.setWaiting(waiting);
        if (waiting) this.mustWait.resolve();
      },
      needsOwnWorker: () => noteOwnWorker(stored, deps.log),
    };
  }

  private handlers(): Handlers<RequestsOfASession> {
    const { runner } = this;
    const whileCurrent = async <Value>(action: () => Promise<Value>): Promise<Value> => {
      this.assertCurrent();
      return action();
    };
    return {
      commit: async (commit) => {
        await this.commits.store(commit);
        // The agent waits for this answer before it runs the calls, or lets an extension see them.
        if (commit.change.openCalls?.some((call) => !call.shell && call.result === null)) await runner.beforeTools();
      },
      runStarted: async ({ runsFinished }) => {
        // An extension has started a run just as the last one is ending. The new run needs a record of its own.
        if (runsFinished === this.runsSent) await this.lastRunEnded;
        await whileCurrent(() => runner.runStarted(this));
      },
      checkDirectory: () => whileCurrent(() => runner.checkDirectory()),
      createSession: ({ point }) => {
        // The new session would need this one's process, and would start with a spending cap of its own.
        if (this.stored.state.sandbox) throw notInSandbox("An extension cannot make another session");
        return whileCurrent(() => runner.createSession(point));
      },
      ask: ({ question }, signal) => this.ask(question, signal),
      takePrompt: async ({ mode, commands }) => {
        const prompt = await whileCurrent(() => runner.takePrompt(mode, commands));
        if (prompt) this.commits.authors.handedPrompt(prompt);
        return prompt ?? null;
      },
    };
  }

  private async ask(question: Question, signal: AbortSignal): Promise<Answer> {
    if (this.over || this.closing) return CANCELLED;
    const outcome = await this.live.dialogs.ask(question, signal);
    if (outcome !== "timeout") return outcome;
    // If this fails, the agent has been abandoned.
    await this.append([timeoutNotice(question)]).catch(() => {});
    return CANCELLED;
  }

  private show(message: Exclude<FromAgent, Envelope>): void {
    const { live } = this;
    switch (message.type) {
      case "progress":
        live.items.show(message.event, this.policy.gatherMs > 0);
        if (live.agentGatherMs !== this.policy.gatherMs) this.sendPolicy();
        break;
      case "event":
        live.events.emit(message.event, message.unstored ? this.commits.nextStored : undefined);
        break;
      case "loop":
        live.events.looped(message.aborted);
        break;
      case "leftQueue":
        live.events.leftQueue(message.prompt);
        break;
      case "activity":
        live.showActivity(message.activity);
        break;
      case "awaitingModel":
        live.awaitModel(message.awaiting);
        break;
      case "extensionsLoaded":
        live.startup.setExtensionErrors(message.errors);
        break;
      case "extensionsStarted":
        live.startup.end();
        break;
      case "failed":
        this.abandon(new AgentFailure(`The agent could not go on: ${firstBytes(message.reason, LIMITS.previewBytes)}`));
        break;
      case "display":
        // Ignore what extensions clear as they shut down, so that unloading an agent changes nothing on the screen.
        if (!this.closing) live.showDisplay(message.event, this.stored.state.run);
    }
  }
}
