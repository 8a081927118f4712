/** Stores one agent's commits in order and once each, together with any changes that the server adds to them. */

import type { PierEntry } from "../../common/entries.ts";
import type { ParamsOf } from "../../common/port/envelopes.ts";
import type { AgentChange, ServerRequests } from "../../common/port/from-agent.ts";
import type { Change, Spending } from "../../common/state.ts";
import { growth } from "../../common/usage.ts";
import type { Deps } from "../deps.ts";
import { badMessage } from "../port/failures.ts";
import { mergeChanges, type Plan, type StoredState } from "../stored-state.ts";
import { Authors } from "./authors.ts";
import { checkSandboxed } from "./sandboxed-commits.ts";

/**
 * Returns the server's part of a transaction. It is called when the transaction reaches the front of the write queue.
 */
export type Extra = () => Change | undefined;

interface Tagged {
  entries: readonly PierEntry[];
  extra: Extra | undefined;
}

export class AgentCommits {
  readonly authors = new Authors();
  private last = { number: 0, stored: Promise.resolve() };
  /** Settles when the next commit is stored or fails. Raw events that report a new entry wait for it. */
  private next: PromiseWithResolvers<void> | undefined;
  private lastTag = 0;
  private readonly tagged = new Map<number, Tagged>();

  /** @param write Stores one transaction. */
  constructor(
    private readonly deps: Deps,
    private readonly stored: StoredState,
    private readonly write: (plan: Plan) => Promise<void>,
  ) {}

  /** Resolves when the next commit that the agent sends has been stored. */
  get nextStored(): Promise<void> {
    this.next ??= Promise.withResolvers();
    // Avoids an unhandled rejection if the promise is rejected while nobody is waiting for it.
    this.next.promise.catch(() => {});
    return this.next.promise;
  }

  /** Makes a request that the agent ends with a tagged commit, and stores `extra` in that commit's transaction. */
  withTag(tagged: Tagged, request: (tag: number) => Promise<void>): Promise<void> {
    const tag = ++this.lastTag;
    this.tagged.set(tag, tagged);
    return request(tag).finally(() => this.tagged.delete(tag));
  }

  store({ number, change, tag }: ParamsOf<ServerRequests, "commit">): Promise<void> {
    if (number <= this.last.number) return this.last.stored;
    const expected = this.last.number + 1;
    const { entries = [], extra = undefined } = this.take(tag) ?? {};
    const corrected = this.authors.correct(change, entries);
    const merge = (own: AgentChange): Change | undefined => {
      const added = extra?.();
      return added || Object.keys(own).length > 0 ? mergeChanges(own, added) : undefined;
    };
    const stored = this.write(() => {
      if (number !== expected) throw badMessage(`Commit ${number} came in place of commit ${expected}.`);
      if (this.stored.state.sandbox) return this.fromSandbox(corrected).then(merge);
      const spent = this.spentIn(change);
      const merged = merge(corrected);
      return spent ? { ...merged, spent } : merged;
    });
    this.last = { number, stored };
    this.next?.resolve(stored);
    this.next = undefined;
    return stored;
  }

  /** Called when no more commits will be stored. */
  end(reason: unknown): void {
    this.next?.reject(reason);
  }

  private spentIn({ state }: AgentChange): Spending | undefined {
    if (!state) return undefined;
    const before = this.stored.state.usage;
    // A lower figure would lift the spending cap.
    if (state.usage.cost < before.cost) throw badMessage("The session's cost has gone down.");
    const usage = growth(before, state.usage);
    return usage && { model: state.model ? `${state.model.provider}/${state.model.id}` : "unknown", usage };
  }

  /** The server measures a sandbox's usage itself. */
  private async fromSandbox(change: AgentChange): Promise<AgentChange> {
    const { session, state } = this.stored;
    await checkSandboxed(this.deps, session.id, change);
    return change.state ? { ...change, state: { ...change.state, usage: state.usage } } : change;
  }

  private take(tag = 0): Tagged | undefined {
    const tagged = this.tagged.get(tag);
    this.tagged.delete(tag);
    return tagged;
  }
}
