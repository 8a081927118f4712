/** Turns a token, or a host app's word, into a member, and holds the parts that the commands use. */

import type { Result } from "../../protocol/commands.ts";
import type { Member, MemberGrant } from "../access/member.ts";
import type { Principal } from "../access/principal.ts";
import { hashOf } from "../access/secrets.ts";
import type { OwnerLimits } from "../common/owner-limits.ts";
import { monthOf } from "../common/usage.ts";
import { hasExpired, userOf } from "../store/devices.ts";
import { accountRemoved } from "./account.ts";
import type { Deps } from "./deps.ts";
import { Enforcer } from "./enforcer.ts";
import { storeHostUser } from "./host-users.ts";
import { Membership } from "./membership.ts";
import type { AccountSettings } from "./settings.ts";
import { Shares } from "./shares.ts";
import { SignIns } from "./sign-ins.ts";
import { Users } from "./users.ts";

export class Accounts {
  readonly enforcer: Enforcer;
  readonly users: Users;
  readonly signIns: SignIns;
  readonly shares: Shares;

  constructor(
    settings: AccountSettings,
    private readonly deps: Deps,
  ) {
    this.enforcer = new Enforcer(settings, deps);
    this.users = new Users(settings, deps, this.enforcer);
    this.signIns = new SignIns(deps, this.enforcer);
    this.shares = new Shares(deps, this.enforcer);
  }

  accountOf(user: string): Promise<OwnerLimits> {
    return this.enforcer.knownAccountOf(user);
  }

  async authenticate(token: string): Promise<Member | undefined> {
    const { deps, enforcer } = this;
    const { changes } = enforcer;
    const [found] = await deps.store.findDevices({ hash: hashOf(token) });
    const user = found && userOf(found.issuer);
    if (!found || !user || hasExpired(found.device, deps.clock.now())) return undefined;
    const account = await enforcer.accountOf(user);
    if (account.user.removed) return undefined;

    const { device } = found;
    const member = new Membership(
      deps,
      enforcer,
      account,
      { device, workspace: device.token?.workspace ?? undefined },
      changes,
    );
    member.device?.used();
    return member;
  }

  async granted(grant: MemberGrant): Promise<Member> {
    const { deps, enforcer } = this;
    const { id, changed } = await storeHostUser(deps, grant);
    if (changed) enforcer.announce();
    const { changes } = enforcer;
    return new Membership(deps, enforcer, await enforcer.accountOf(id), {}, changes);
  }

  /** For a command that another node has checked and sent on. */
  async forwarded({ id, workspace }: Member["user"]): Promise<Member> {
    const { deps, enforcer } = this;
    const account = await enforcer.knownAccountOf(id);
    if (account.user.removed) throw accountRemoved();
    return new Membership(deps, enforcer, account, { workspace }, enforcer.changes);
  }

  async usage({ member, nonAdmin }: Principal, given: string | undefined): Promise<Result<"usage">> {
    const { store, clock } = this.deps;
    const month = given ?? monthOf(clock.now());
    const budget = member ? (await this.enforcer.accountOf(member.user.id)).user.budget : null;
    return { month, rows: await store.usage(month, nonAdmin?.user.id), budget };
  }
}
