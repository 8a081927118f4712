/**
 * One stay of an agent in memory.
 *
 * When a write fails, the agent knows things that the store does not. It cannot be made to forget them, so it is
 * abandoned: nothing more that it does is stored or shown, and the next command builds a new one from the store.
 */

import type { Answer } from "../../protocol/dialogs.ts";
import type { Change, Prompt } from "../store/store.ts";
import type { Activity, Agent, AgentHost, DisplayEvent, ForkPoint, LiveEvent, Question } from "./agent.ts";
import { CANCELLED } from "./dialogs.ts";
import { type Environment, settlesWithin } from "./environment.ts";
import type { Ledger } from "./ledger.ts";
import { timeoutNotice } from "./notices.ts";
import type { Stage } from "./stage.ts";
import type { Tap } from "./tap.ts";

/** How long tools and extensions get to wind down before they are left behind. */
const CLOSE_MS = 5000;

export interface TenureOwner {
  runStarted(): Promise<void>;
  take: AgentHost["take"];
  branchOut(point: ForkPoint | undefined): Promise<Agent>;
  abandoned(tenure: Tenure, reason: unknown): void;
}

export class Tenure implements AgentHost {
  /** Set by `open`, which is the only way to get a tenure. */
  agent!: Agent;
  private readonly ended = new AbortController();
  private closing: Promise<void> | undefined;

  private constructor(
    private readonly environment: Environment,
    private readonly ledger: Ledger,
    private readonly stage: Stage,
    private readonly owner: TenureOwner,
  ) {}

  static async open(environment: Environment, ledger: Ledger, stage: Stage, owner: TenureOwner): Promise<Tenure> {
    const tenure = new Tenure(environment, ledger, stage, owner);
    const entries = environment.store.entries(ledger.session.id);
    tenure.agent = await environment.agents.open(ledger.session, ledger.state, entries, tenure);
    tenure.display({ type: "reset" });
    stage.dialogs.reopen();
    return tenure;
  }

  get over(): boolean {
    return this.ended.signal.aborted;
  }

  get tap(): Tap | undefined {
    return this.over ? undefined : this.stage.tap;
  }

  /** Throws the reason why the agent was abandoned, if it was. */
  assertCurrent(): void {
    this.ended.signal.throwIfAborted();
  }

  show(event: LiveEvent): void {
    if (!this.over) this.stage.show(event);
  }

  showActivity(activity: Activity): void {
    if (!this.over) this.stage.showActivity(activity);
  }

  /** What extensions take down on their way out stays up, so that unloading an agent changes nothing on the screen. */
  display(event: DisplayEvent): void {
    if (this.over || this.closing) return;
    this.stage.display.show(event);
    this.stage.tap.tell({ type: "displayed", event });
  }

  async ask(question: Question): Promise<Answer> {
    if (this.over || this.closing) return CANCELLED;
    const outcome = await this.stage.dialogs.ask(question);
    if (outcome !== "timeout") return outcome;
    this.agent.amend(timeoutNotice(question));
    // A failure has been reported to the owner by `save`.
    await this.save().catch(() => {});
    return CANCELLED;
  }

  needsApproval(tool: string): boolean {
    return this.ledger.needsApproval(tool);
  }

  get capped(): boolean {
    return this.ledger.capReached !== undefined;
  }

  async branchOut(point: ForkPoint | undefined): Promise<Agent> {
    await this.save();
    return this.owner.branchOut(point);
  }

  /** Stores what the agent has done, and `extra` in the same transaction. */
  async save(extra?: () => Change | undefined): Promise<void> {
    try {
      await this.ledger.commit(() => {
        this.assertCurrent();
        const change = this.agent.drain();
        const added = extra?.();
        const merged = { ...change, ...added, state: { ...change.state, ...added?.state } };
        return added || Object.keys(change).length > 0 ? merged : undefined;
      });
    } catch (error) {
      this.abandon(error);
      throw error;
    }
  }

  async runStarted(): Promise<void> {
    // Only an extension gets this far past the cap, and it would try again for as long as it is loaded.
    if (this.capped) this.abandon(this.ledger.capReached);
    this.assertCurrent();
    await this.owner.runStarted();
  }

  async take(...wanted: Parameters<AgentHost["take"]>): Promise<Prompt | undefined> {
    this.assertCurrent();
    return this.owner.take(...wanted);
  }

  abandon(reason: unknown): void {
    if (this.over) return;
    this.ended.abort(reason);
    this.stage.tap.tell({ type: "abandoned" });
    this.owner.abandoned(this, reason);
  }

  /** Ends the agent. Unless it was abandoned, what its extensions append on their way out is stored. */
  close(): Promise<void> {
    this.closing ??= this.windDown();
    return this.closing;
  }

  private async windDown(): Promise<void> {
    this.stage.dialogs.shut();
    // A turn later, so that `closing` is set before any extension hears of it.
    await Promise.resolve();
    await settlesWithin(this.environment.clock, CLOSE_MS, this.agent.close());
    // A failure has been reported to the owner by `save`.
    await this.save().catch(() => {});
    this.ended.abort(new Error("The agent was unloaded."));
  }
}
