/** What admins do: adding, changing and removing people, and listing domains for single sign-on. */

import type { Params, Result } from "../../protocol/commands.ts";
import { TEAM, type User } from "../../protocol/team.ts";
import { audit } from "../access/audit.ts";
import { storageFailed } from "../common/errors.ts";
import { OWNER_TOKEN } from "../common/scope.ts";
import { monthOf } from "../common/usage.ts";
import type { Command } from "../store/receipts.ts";
import { noSuchUser, type StoredUser } from "../store/users.ts";
import type { Deps } from "./deps.ts";
import type { Enforcer } from "./enforcer.ts";
import { hostSubject } from "./host-users.ts";
import { newUser, withChanges } from "./records.ts";
import { describeChanges, describeRights, NO_RIGHTS, toEmail, toEmailDomain, toName, toRights } from "./rights.ts";
import type { AccountSettings } from "./settings.ts";

export class Users {
  constructor(
    private readonly settings: AccountSettings,
    private readonly deps: Deps,
    private readonly enforcer: Enforcer,
  ) {}

  async list(): Promise<Result<"users">> {
    const { store, clock } = this.deps;
    const [team, spending, lastUses, domains] = await Promise.all([
      store.team(),
      store.spending(monthOf(clock.now())),
      store.lastUses(),
      store.domains(),
    ]);
    const users = team.map((user) => {
      return { ...shown(user), spent: spending.get(user.id) ?? 0, usedAt: lastUses.get(user.id) ?? null };
    });
    return { users, domains, signOn: this.settings.signOn?.issuer.href ?? null };
  }

  async add(params: Params<"addUser">, command: Command): Promise<User> {
    const { store, clock, sessions, workspaces } = this.deps;
    const id = await sessions.receipts.once("", command, async (receiptFor) => {
      const rights = { ...NO_RIGHTS, ...(await toRights(params, workspaces)) };
      const user = { ...newUser(toName(params.name), rights, clock.now()), email: toEmail(params.email ?? null) };
      await store.addUser(user, receiptFor(user.id)).catch(storageFailed);
      return user.id;
    });
    const user = await this.read(id);
    await audit(this.deps, command, { type: "user_added", text: `added ${describe(user)}` });
    return shown(user);
  }

  async change({ user: id, ...params }: Params<"changeUser">, command: Command): Promise<User> {
    const { store, sessions, workspaces } = this.deps;
    const before = await this.read(id);
    await sessions.receipts.once("", command, async (receiptFor) => {
      if (!before.inTeam) throw noSuchUser(id);
      const changes = {
        ...(await toRights(params, workspaces, before.workspaces)),
        ...(params.name !== undefined && { name: toName(params.name) }),
        ...(params.email !== undefined && { email: toEmail(params.email) }),
      };
      await store.changeUser(id, (user) => withChanges(user, changes), receiptFor("")).catch(storageFailed);
      return "";
    });
    // Through the account in memory, so that a command that follows this one's answer meets the new limits.
    const { user } = await this.enforcer.accountOf(id);
    // Other people's lists name the owner of each session.
    if (user.name !== before.name) sessions.listsChanged([OWNER_TOKEN, TEAM]);
    const changes = describeChanges(before, user);
    if (changes) await audit(this.deps, command, { type: "user_changed", text: `changed ${before.name}: ${changes}` });
    this.enforcer.announce();
    return shown(user);
  }

  /** @param named Pier's id of the person, or a host app's id of its user. */
  async remove(named: string, command: Command): Promise<void> {
    const { store, sessions } = this.deps;
    const { id, name } = (await store.userBy("subject", hostSubject(named))) ?? (await this.read(named));
    await sessions.receipts.once("", command, async (receiptFor) => {
      await store.removeUser(id, receiptFor("")).catch(storageFailed);
      return "";
    });
    await audit(this.deps, command, { type: "user_removed", text: `removed ${name}` });
    this.enforcer.announce();
    sessions.listsChanged([OWNER_TOKEN, TEAM]);
  }

  async listDomain(params: Params<"listDomain">, command: Command): Promise<void> {
    const { store, sessions, workspaces: all } = this.deps;
    const domain = toEmailDomain(params.domain);
    const rights = { ...NO_RIGHTS, ...(await toRights(params, all)) };
    await sessions.receipts.once("", command, async (receiptFor) => {
      const { workspaces, models, budget } = rights;
      await store.putDomain(domain, { workspaces, models, budget }, receiptFor("")).catch(storageFailed);
      return "";
    });
    const text = `let anybody at ${domain} sign on as ${describeRights(rights)}`;
    await audit(this.deps, command, { type: "domain_listed", text });
  }

  async unlistDomain(typed: string, command: Command): Promise<void> {
    const { store, sessions } = this.deps;
    const domain = toEmailDomain(typed);
    await sessions.receipts.once("", command, async (receiptFor) => {
      await store.putDomain(domain, undefined, receiptFor("")).catch(storageFailed);
      return "";
    });
    await audit(this.deps, command, { type: "domain_unlisted", text: `took ${domain} off the list for sign-on` });
  }

  private async read(id: string): Promise<StoredUser> {
    const [user] = await this.deps.store.users([id]);
    if (!user) throw noSuchUser(id);
    return user;
  }
}

function shown({ inTeam, subject, removed, revision, ...user }: StoredUser): User {
  return user;
}

function describe(user: StoredUser): string {
  return `${user.name}${user.email ? ` (${user.email})` : ""}, ${describeRights(user)}`;
}
