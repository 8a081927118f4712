/** Sharing a session with a person, or with the team. */

import type { Params } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import type { UserName } from "../../protocol/people.ts";
import { TEAM } from "../../protocol/team.ts";
import { audit } from "../access/audit.ts";
import type { Principal } from "../access/principal.ts";
import { storageFailed } from "../common/errors.ts";
import type { Command } from "../store/receipts.ts";
import { noSuchUser } from "../store/users.ts";
import type { Deps } from "./deps.ts";
import type { Enforcer } from "./enforcer.ts";

export class Shares {
  constructor(
    private readonly deps: Deps,
    private readonly enforcer: Enforcer,
  ) {}

  /** A host app's users may be strangers to each other and to the team, so they are neither listed nor given the list. */
  async people({ member }: Principal): Promise<UserName[]> {
    const team = member?.user.inTeam === false ? [] : await this.deps.store.team();
    return team.map(({ id, name }) => ({ id, name }));
  }

  async put({ member }: Principal, { session, user, role }: Params<"shareWith">, command: Command): Promise<void> {
    const { store, sessions } = this.deps;
    if (member?.user.inTeam === false) throw new PierError("forbidden", "You can share a session only by a link.");
    const name = user === TEAM ? "the team" : await this.nameOf(user);
    const before = (await store.shares(session)).find((share) => share.user === user)?.role ?? null;
    await sessions.receipts.once(session, command, async (receiptFor) => {
      if (role && (await store.sharing([session])).get(session)?.owner === user) {
        throw new PierError("invalid_request", `${name} owns this session.`);
      }
      await store.putShare({ session, user, role }, receiptFor("")).catch(storageFailed);
      return "";
    });
    this.enforcer.announce();
    sessions.listsChanged([user]);
    if (role === before) return;
    const deed = role
      ? { type: "shared", text: `shared a session with ${name}, as a ${role}` }
      : { type: "unshared", text: `stopped sharing a session with ${name}` };
    await audit(this.deps, command, { ...deed, session });
  }

  private async nameOf(id: string): Promise<string> {
    const [user] = await this.deps.store.users([id]);
    if (!user?.inTeam) throw noSuchUser(id);
    return user.name;
  }
}
