/**
 * Applies changes of rights to what is under way on this node: connections, sessions and terminals.
 *
 * It never learns what has changed. It reads again all that this node relies on, so one code path serves a change that
 * was made here, a change that another node announces, and one whose announcement was lost.
 */

import pLimit from "p-limit";
import type { PierError } from "../../protocol/errors.ts";
import { EXPIRY_CHECK_MS } from "../access/tokens.ts";
import type { Cancel } from "../common/clock.ts";
import { roleIn, type Sharing } from "../common/scope.ts";
import { monthOf } from "../common/usage.ts";
import { noSuchUser, type StoredUser } from "../store/users.ts";
import { Account } from "./account.ts";
import type { Deps } from "./deps.ts";
import { type Membership, scopeOf, type Watchlist } from "./membership.ts";
import type { AccountSettings } from "./settings.ts";

interface Watched {
  membership: Membership;
  end(reason: PierError): void;
}

export class Enforcer implements Watchlist {
  changes = 0;
  /** An account stays here for as long as a connection or a session in memory refers to it. */
  private readonly accounts = new Map<string, WeakRef<Account>>();
  private readonly watched = new Set<Watched>();
  private readonly inOrder = pLimit(1);
  /** The check that has yet to begin. Every request for a check shares it. */
  private next: Promise<void> | undefined;
  private cancelExpiryCheck: Cancel | undefined;
  private closed = false;

  constructor(
    private readonly settings: AccountSettings,
    private readonly deps: Deps,
  ) {}

  /** Reads the account, and resolves with its one copy in memory. */
  async accountOf(id: string): Promise<Account> {
    const { changes } = this;
    const [user] = await this.deps.store.users([id]);
    if (!user) throw noSuchUser(id);
    const account = this.adopt(user);
    await account.charged();
    this.checkIfChangedSince(changes);
    return account;
  }

  /** The copy in memory, without reading the store unless there is none. */
  async knownAccountOf(id: string): Promise<Account> {
    return this.accounts.get(id)?.deref() ?? this.accountOf(id);
  }

  add(membership: Membership, end: Watched["end"]): Cancel {
    const watched = { membership, end };
    this.watched.add(watched);
    if (membership.expiresAt !== null) this.watchExpiry();
    return () => void this.watched.delete(watched);
  }

  checkIfChangedSince(changes: number): void {
    if (changes !== this.changes) void this.check();
  }

  /** Never rejects. */
  recheck(): Promise<void> {
    this.changes++;
    return this.check();
  }

  /** Deferred, so that a person who takes away a right of their own gets their answer first. */
  recheckSoon(): void {
    this.deps.clock.after(0, () => void this.recheck());
  }

  /** Call this after a change in the store, as a command's last step. It reaches every node. */
  announce(): void {
    const { tokens, log } = this.deps;
    tokens.onRevocation?.();
    tokens.recheck().catch((err: unknown) => log.warn({ err }, "could not check the links that are in use"));
    this.recheckSoon();
  }

  async close(): Promise<void> {
    this.closed = true;
    this.cancelExpiryCheck?.();
    await this.inOrder(() => {});
  }

  private adopt(user: StoredUser): Account {
    const account = this.accounts.get(user.id)?.deref() ?? new Account(this.settings, this.deps, user);
    this.accounts.set(user.id, new WeakRef(account));
    account.update(user);
    return account;
  }

  private check(): Promise<void> {
    this.next ??= this.inOrder(async () => {
      this.next = undefined;
      if (this.closed) return;
      await this.checkNow().catch((err: unknown) => this.deps.log.warn({ err }, "could not check people's rights"));
    });
    return this.next;
  }

  private async checkNow(): Promise<void> {
    const { store, clock, workflow } = this.deps;
    const watched = [...this.watched];
    const terminals = workflow.terminals.ofUsers;
    const openers = await Promise.all(terminals.map(({ user }) => this.knownAccountOf(user)));
    await this.refreshAccounts();

    const used = watched.flatMap(({ membership }) => [...membership.roles.keys()]);
    const sessions = new Set([...used, ...terminals.map(({ session }) => session)]);
    const sharing = await store.sharing([...sessions]);
    const found = await store.findDevices({ ids: watched.flatMap(({ membership }) => membership.device?.id ?? []) });
    const current = { now: clock.now(), devices: new Set(found.map(({ device }) => device.id)), sessions, sharing };
    for (const { membership, end } of watched) {
      const reason = membership.endingIn(current);
      if (reason) end(reason);
    }
    for (const [index, { session, close }] of terminals.entries()) {
      if (!mayDrive(openers[index], sharing.get(session))) close();
    }
  }

  private async refreshAccounts(): Promise<void> {
    const { store, clock } = this.deps;
    for (const [id, account] of this.accounts) if (!account.deref()) this.accounts.delete(id);
    const accounts = (await store.users([...this.accounts.keys()])).map((user) => this.adopt(user));
    if (accounts.every(({ user }) => user.budget === null)) return;
    const month = monthOf(clock.now());
    const spending = await store.spending(month);
    for (const account of accounts) account.noteSpending(month, spending.get(account.user.id));
  }

  private watchExpiry(): void {
    const { clock } = this.deps;
    this.cancelExpiryCheck ??= clock.after(EXPIRY_CHECK_MS, () => {
      this.cancelExpiryCheck = undefined;
      const times = [...this.watched].flatMap(({ membership }) => membership.expiresAt ?? []);
      if (times.some((time) => time <= clock.now())) void this.check();
      if (times.length > 0) this.watchExpiry();
    });
  }
}

function mayDrive(account: Account | undefined, sharing: Sharing | undefined): boolean {
  if (!account || !sharing || account.user.removed) return false;
  const role = account.user.admin ? "owner" : roleIn(sharing, scopeOf(account.user));
  return role === "owner" || role === "driver";
}
