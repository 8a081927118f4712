/** Who has which role in a session, apart from its links. */

import type { GuestRole } from "../../protocol/people.ts";
import { type Share, TEAM } from "../../protocol/team.ts";
import { noSuchSession } from "../common/errors.ts";
import type { Sharing } from "../common/scope.ts";
import type { Receipt } from "../common/state.ts";
import { lockUser } from "./links.ts";
import { readSharing } from "./sharing.ts";
import { noSuchUser, SqlUsers } from "./users.ts";

export interface ShareStore {
  /** `user` may be `TEAM`. A null `role` ends the share. */
  putShare(
    share: { session: string; user: string; role: GuestRole | null },
    receipt: Receipt | undefined,
  ): Promise<void>;
  /** The team's share first. */
  shares(session: string): Promise<Share[]>;
  /** A session that does not exist is left out. */
  sharing(sessions: string[]): Promise<Map<string, Sharing>>;
}

export abstract class SqlShares extends SqlUsers implements ShareStore {
  putShare(...[{ session, user, role }, receipt]: Parameters<ShareStore["putShare"]>): Promise<void> {
    return this.db.transaction().execute(async (db) => {
      if (user !== TEAM && role && !(await lockUser(db, user))) throw noSuchUser(user);
      // This locks the row in either case, so that two changes of one share take turns.
      await db
        .updateTable("sessions")
        .set((column) => ({ team_role: user === TEAM ? role : column.ref("team_role") }))
        .where("id", "=", session)
        .where("hidden", "=", 0)
        .returning("id")
        .executeTakeFirstOrThrow(() => noSuchSession(session));
      await db.deleteFrom("shares").where("session_id", "=", session).where("user_id", "=", user).execute();
      if (user !== TEAM && role) {
        await db.insertInto("shares").values({ session_id: session, user_id: user, role }).execute();
      }
      if (receipt) await db.insertInto("receipts").values(receipt).execute();
    });
  }

  async shares(session: string): Promise<Share[]> {
    const { team_role } = await this.db
      .selectFrom("sessions")
      .select("team_role")
      .where("id", "=", session)
      .where("hidden", "=", 0)
      .executeTakeFirstOrThrow(() => noSuchSession(session));
    const people = await this.db
      .selectFrom("shares")
      .innerJoin("users", "users.id", "shares.user_id")
      .select(["user_id as user", "name", "role"])
      .where("session_id", "=", session)
      .execute();
    people.sort((a, b) => a.name.localeCompare(b.name));
    return team_role ? [{ user: TEAM, name: "The team", role: team_role }, ...people] : people;
  }

  sharing(sessions: string[]): Promise<Map<string, Sharing>> {
    return readSharing(this.db, sessions);
  }
}
