/** An in-memory copy of a session's stored state. It changes only after the store has, so it is always safe to show. */

import pLimit from "p-limit";
import { PierError } from "../../protocol/errors.ts";
import type { Item } from "../../protocol/items.ts";
import type { Approvals, PromptMode } from "../../protocol/snapshot.ts";
import type { NewSession } from "../common/entries.ts";
import { held, modelNotAllowed, storageFailed } from "../common/errors.ts";
import type { OwnerLimits } from "../common/owner-limits.ts";
import type { Change, QueuedPrompt, SessionState, StoredSession } from "../common/state.ts";
import { dollars } from "../common/usage.ts";
import type { Deps, QueuePolicy, StoredView } from "./deps.ts";
import { RecentItems } from "./live/recent-items.ts";
import { withResults } from "./results/tracker.ts";

/** Works out a change from the stored state. It is called when the write reaches the front of the write queue. */
export type Plan = () => Change | undefined | Promise<Change | undefined>;

const URGENCY: Record<PromptMode, number> = { prompt: 0, steer: 1, followUp: 2 };

export class StoredState implements StoredView {
  session: NewSession;
  state: SessionState;
  /** In the order in which the prompts will run. */
  queue: readonly QueuedPrompt[];
  private readonly writes = pLimit(1);
  /** Why nothing more may be written. */
  private fenced: PierError | undefined;

  constructor(
    private readonly deps: Deps,
    { id, cwd, header, createdAt, state, queue }: StoredSession,
    public recent: RecentItems,
    /** Undefined for a session of the owner token's. */
    readonly limits: OwnerLimits | undefined,
    /** Called synchronously, as soon as this copy has changed. */
    private readonly committed: (change: Change) => void,
    /** If absent, the first write claims the epoch, so that reading a session writes nothing. */
    private epoch?: number,
  ) {
    this.session = { id, cwd, header, createdAt };
    this.state = state;
    this.queue = inRunningOrder(queue);
  }

  get queuePolicy(): QueuePolicy {
    return this.deps.hooks.queuePolicy(this.state);
  }

  get approvals(): Approvals {
    return this.state.approvals ?? this.deps.approvals;
  }

  /** The error that refuses calls to the model, if the session has reached its spending cap or its owner's budget. */
  get capReached(): PierError | undefined {
    const { spendingCap, usage } = this.state;
    if (spendingCap === null || usage.cost < spendingCap) return this.limits?.budgetReached;
    const spent = `This session has spent ${dollars(usage.cost)}, and its spending cap is ${dollars(spendingCap)}.`;
    return new PierError("spending_cap", `${spent} It can go on once the owner raises or removes the cap.`);
  }

  /** The error that refuses calls to the session's model, if its owner may not use that one. */
  get modelRefused(): PierError | undefined {
    const { model } = this.state;
    return model && this.limits?.mayCall(model) === false
      ? modelNotAllowed(`${model.provider}/${model.id}`)
      : undefined;
  }

  needsApproval(tool: string): boolean {
    return this.approvals === "ask" && !this.state.allowedTools.includes(tool);
  }

  /** Call this before any work that only the server's own agent or directory can do. */
  assertNotHeld(): void {
    if (this.state.hold) throw held(this.state.hold);
  }

  get isFenced(): boolean {
    return this.fenced !== undefined;
  }

  /** Refuses every later write. */
  fence(reason: PierError): void {
    this.fenced ??= reason;
  }

  /** Runs `read` while no write is under way, so that the state cannot change across its awaits. */
  betweenWrites<Value>(read: () => Value | Promise<Value>): Promise<Value> {
    return this.writes(read);
  }

  /** Runs `plan` when no other write is under way, and stores what it returns. */
  commit(plan: Plan): Promise<void> {
    return this.writes(async () => {
      const planned = await plan();
      if (!planned) return;
      if (this.fenced) throw this.fenced;
      const tracked = await withResults(this.deps.store, this, planned).catch(storageFailed);
      const change = await Promise.resolve(this.deps.hooks.beforeCommit(this, tracked)).catch(storageFailed);

      const items = change.entries?.flatMap((entry) => entry.item ?? []) ?? [];
      const state = { ...this.state, ...change.state, shells: shellsAfter(this.state.shells, change) };
      const follows = this.recent.leadsTo(items, state.head);
      if (!follows) state.branch++;

      // Do everything that can fail before the write. A failure after the write would leave this copy out of date.
      const page = follows ? this.recent.append(items) : await this.pageAt(state.head, items).catch(storageFailed);
      await this.write(change, state).catch(storageFailed);
      if (change.spent) await this.limits?.charged();
      if (change.cwd !== undefined) this.session = { ...this.session, cwd: change.cwd };
      this.state = state;
      this.recent = page;
      this.queue = queueAfter(this.queue, change);
      this.committed(change);
    });
  }

  /** The page that ends at `head`, which may be one of the items that are not stored yet. */
  private async pageAt(head: string | null, unstored: Item[]): Promise<RecentItems> {
    const chain: Item[] = [];
    let wanted = head;
    // A parent comes before its children.
    for (const item of unstored.toReversed()) {
      if (item.id !== wanted) continue;
      chain.push(item);
      wanted = item.parent;
    }
    return (await readPage(this.deps, this.session.id, wanted)).append(chain.reverse());
  }

  private async write(change: Change, state: SessionState): Promise<void> {
    const { store, clock, meter } = this.deps;
    const { id } = this.session;
    const start = performance.now();
    this.epoch ??= await store.claim(id);
    await store.write(id, this.epoch, { ...change, state, time: clock.now() });
    meter.wrote(performance.now() - start);
  }
}

export function queueAfter(
  before: readonly QueuedPrompt[],
  { enqueue, requeue, dequeue, demote, started }: Change,
): QueuedPrompt[] {
  const remaining = before.concat(enqueue?.queued ?? []).filter(({ id }) => !dequeue?.includes(id));
  return inRunningOrder(
    remaining.map((queued) => ({
      ...(requeue?.queued.id === queued.id ? requeue.queued : queued),
      mode: demote?.includes(queued.id) ? "followUp" : queued.mode,
      started: started?.[queued.id] ?? queued.started,
    })),
  );
}

function shellsAfter(shells: readonly string[], { openCalls = [], closeCalls = [] }: Change): string[] {
  const opened = openCalls.flatMap((call) => (call.shell ? call.id : []));
  return [...new Set([...shells, ...opened])].filter((id) => !closeCalls.includes(id));
}

export async function readPage({ store }: Deps, session: string, head: string | null): Promise<RecentItems> {
  return head === null ? RecentItems.empty : RecentItems.empty.append(await store.page(session, head));
}

/** The sort is stable, so prompts of one mode keep their order of arrival. */
function inRunningOrder(queue: readonly QueuedPrompt[]): QueuedPrompt[] {
  return queue.toSorted((a, b) => URGENCY[a.mode] - URGENCY[b.mode]);
}

/** Combines two changes into one. Where they set the same field, `later` wins. */
export function mergeChanges(earlier: Change, later: Change | undefined): Change {
  return { ...earlier, ...later, state: { ...earlier.state, ...later?.state } };
}
