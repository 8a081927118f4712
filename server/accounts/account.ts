/** One person's account in memory. Their connections and their sessions share it, and it follows the store. */

import { PierError } from "../../protocol/errors.ts";
import type { Actor } from "../../protocol/people.ts";
import { matchesModel } from "../../protocol/team.ts";
import type { Directories } from "../common/directories.ts";
import type { GitAuthor, OwnerLimits } from "../common/owner-limits.ts";
import { dollars, monthOf } from "../common/usage.ts";
import type { StoredUser } from "../store/users.ts";
import type { Deps } from "./deps.ts";
import { GivenDirectories } from "./directories.ts";
import type { AccountSettings } from "./settings.ts";

/** Who a transcript says has stopped a run that lost its rights. */
const AN_ADMIN = { name: "An admin", role: "owner" } as const;

export function accountRemoved(): PierError {
  return new PierError("unauthorized", "Your account was removed.");
}

export class Account implements OwnerLimits {
  private spent = { month: "", cost: 0 };
  private readonly given: Directories;

  constructor(
    private readonly settings: AccountSettings,
    private readonly deps: Deps,
    public user: StoredUser,
  ) {
    this.given = new GivenDirectories(deps.workspaces, () => ({ ...this.user, hasHost: this.hasHost }));
  }

  get version(): string {
    return `${this.user.revision} ${this.budgetReached !== undefined}`;
  }

  get directories(): Directories {
    return this.user.admin ? this.deps.workspaces : this.given;
  }

  get hasHost(): boolean {
    return this.user.admin || this.user.trusted;
  }

  get needsSandbox(): boolean {
    return !this.hasHost && !this.settings.isHostOutOfReach;
  }

  get gitAuthor(): GitAuthor {
    const { id, name, email } = this.user;
    return { name, email: email ?? `${id}@pier.invalid` };
  }

  /** A removed person's sessions are the admins' to pay for, so they have no budget and no list of models. */
  get budgetReached(): PierError | undefined {
    const { name, budget, removed } = this.user;
    if (budget === null || removed) return undefined;
    const cost = this.spent.month === monthOf(this.deps.clock.now()) ? this.spent.cost : 0;
    if (cost < budget) return undefined;
    const spent = `${name} has spent ${dollars(cost)} this month, and has a budget of ${dollars(budget)}.`;
    return new PierError("spending_cap", `${spent} The session can go on next month, or once an admin raises it.`);
  }

  mayCall(model: { provider: string; id: string }): boolean {
    const { models, removed } = this.user;
    return removed || (models?.some((pattern) => matchesModel(pattern, model)) ?? true);
  }

  assertNotRemoved({ user }: Actor): void {
    if (this.user.removed && user === this.user.id) throw accountRemoved();
  }

  /** The total is read again, and not added to, since other nodes add to it too. */
  async charged(): Promise<void> {
    const { store, clock, log } = this.deps;
    const { id, budget } = this.user;
    if (budget === null) return;
    const month = monthOf(clock.now());
    try {
      this.noteSpending(month, (await store.spending(month, id)).get(id));
    } catch (err) {
      log.warn({ user: id, err }, "could not read what a person has spent");
    }
  }

  /** Reads can end out of order, and a month's total only grows. */
  noteSpending(month: string, cost = 0): void {
    const { spent } = this;
    if (month < spent.month || (month === spent.month && cost <= spent.cost)) return;
    const wasReached = this.budgetReached !== undefined;
    this.spent = { month, cost };
    if (month !== spent.month || wasReached !== (this.budgetReached !== undefined)) this.applyToSessions(false);
  }

  /** Does nothing unless `user` is newer than what this has. */
  update(user: StoredUser): void {
    if (user.revision <= this.user.revision) return;
    this.user = user;
    this.applyToSessions(user.removed);
  }

  private applyToSessions(stop: boolean): void {
    this.deps.sessions.applyLimits(this, AN_ADMIN, stop);
  }
}
