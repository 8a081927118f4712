/** The stored part of a session, mirrored in memory. It moves only after the store has, so it is safe to show. */

import pLimit from "p-limit";
import { messageOf, PierError } from "../../protocol/errors.ts";
import type { Approvals, PromptMode } from "../../protocol/snapshot.ts";
import type { Change, NewSession, QueuedPrompt, SessionState, StoredSession } from "../store/store.ts";
import type { Environment } from "./environment.ts";
import { Page } from "./page.ts";

/** Works out a change from the ledger as it stands when its turn comes. */
export type Plan = () => Change | undefined | Promise<Change | undefined>;

const URGENCY: Record<PromptMode, number> = { prompt: 0, steer: 1, followUp: 2 };

export class Ledger {
  session: NewSession;
  state: SessionState;
  /** In the order in which the prompts will run. */
  queue: readonly QueuedPrompt[];
  private readonly writes = pLimit(1);
  /** Why nothing more may be written. */
  private fenced: PierError | undefined;

  constructor(
    private readonly environment: Environment,
    { id, cwd, header, createdAt, state, queue }: StoredSession,
    public page: Page,
    /** Called in the same step in which the ledger moves. */
    private readonly committed: (change: Change) => void,
    /** If absent it is claimed by the first write, so that reading a session changes nothing. */
    private epoch?: number,
  ) {
    this.session = { id, cwd, header, createdAt };
    this.state = state;
    this.queue = inRunningOrder(queue);
  }

  get approvals(): Approvals {
    return this.state.approvals ?? this.environment.approvals;
  }

  /** Why the model may not be called, once the session has spent all that it may. */
  get capReached(): PierError | undefined {
    const { spendingCap, usage } = this.state;
    if (spendingCap === null || usage.cost < spendingCap) return undefined;
    const spent = `This session has spent ${dollars(usage.cost)}, and its spending cap is ${dollars(spendingCap)}.`;
    return new PierError("spending_cap", `${spent} It can go on once the owner raises or removes the cap.`);
  }

  needsApproval(tool: string): boolean {
    return this.approvals === "ask" && !this.state.allowedTools.includes(tool);
  }

  fence(reason: PierError): void {
    this.fenced ??= reason;
  }

  /** Runs `plan` when no other write is under way, and stores what it returns. */
  commit(plan: Plan): Promise<void> {
    return this.writes(async () => {
      const planned = await plan();
      if (!planned) return;
      if (this.fenced) throw this.fenced;
      const { chat } = this.environment;
      const change = chat && this.state.chat ? await chat.complete(this, planned).catch(storageFailed) : planned;

      const items = change.entries?.flatMap((entry) => entry.item ?? []) ?? [];
      const state = { ...this.state, ...change.state, shells: shellsAfter(this.state.shells, change) };
      const follows = this.page.leadsTo(items, state.head);
      if (!follows) state.branch++;

      const page = await this.write(change, state)
        .then(() => (follows ? this.page.append(items) : readPage(this.environment, this.session.id, state.head)))
        .catch(storageFailed);
      if (change.cwd !== undefined) this.session = { ...this.session, cwd: change.cwd };
      this.state = state;
      this.page = page;
      this.queue = this.queueAfter(change);
      this.committed(change);
    });
  }

  private async write(change: Change, state: SessionState): Promise<void> {
    const { store, clock, meter } = this.environment;
    const { id } = this.session;
    const start = performance.now();
    this.epoch ??= await store.claim(id);
    await store.write(id, this.epoch, { ...change, state, time: clock.now() });
    meter.wrote(performance.now() - start);
  }

  private queueAfter({ enqueue, dequeue, started }: Change): QueuedPrompt[] {
    const queue = enqueue ? [...this.queue, enqueue.queued] : this.queue;
    const remaining = queue.filter((queued) => !dequeue?.includes(queued.id));
    return inRunningOrder(
      remaining.map((queued) => ({ ...queued, started: started?.get(queued.id) ?? queued.started })),
    );
  }
}

function shellsAfter(shells: readonly string[], { openCalls = [], closeCalls = [] }: Change): string[] {
  const opened = openCalls.flatMap((call) => (call.shell ? call.id : []));
  return [...new Set([...shells, ...opened])].filter((id) => !closeCalls.includes(id));
}

export async function readPage({ store }: Environment, session: string, head: string | null): Promise<Page> {
  return head === null ? Page.empty : Page.empty.append(await store.page(session, head));
}

function dollars(amount: number): string {
  return amount.toLocaleString("en-US", { style: "currency", currency: "USD", maximumFractionDigits: 4 });
}

/** The sort is stable, so prompts of one mode keep their order of arrival. */
export function inRunningOrder(queue: readonly QueuedPrompt[]): QueuedPrompt[] {
  return queue.toSorted((a, b) => URGENCY[a.mode] - URGENCY[b.mode]);
}

export function storageFailed(cause: unknown): never {
  if (cause instanceof PierError) throw cause;
  const advice = "Check that the data directory has free space and is writable, then try again.";
  throw new PierError("storage_failed", `Could not write to the database: ${messageOf(cause)}. ${advice}`, { cause });
}
