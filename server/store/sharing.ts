import type { Kysely } from "kysely";
import type { Sharing } from "../common/scope.ts";
import { inChunks } from "./chunks.ts";
import type { Tables } from "./tables.ts";

/** A session that does not exist is left out. */
export async function readSharing(db: Kysely<Tables>, sessions: string[]): Promise<Map<string, Sharing>> {
  const rows = await inChunks(sessions, (ids) =>
    db
      .selectFrom("sessions")
      .leftJoin("shares", "shares.session_id", "sessions.id")
      .select(["id", "sessions.user_id as owner", "project", "cwd", "team_role", "shares.user_id as user", "role"])
      .where("id", "in", ids)
      .where("hidden", "=", 0)
      .execute(),
  );
  const bySession = new Map<string, Sharing>();
  for (const { id, owner, project, cwd, team_role, user, role } of rows) {
    const sharing = bySession.get(id) ?? { owner, project: project ?? cwd, team: team_role, users: new Map() };
    bySession.set(id, sharing);
    if (user !== null && role !== null) sharing.users.set(user, role);
  }
  return bySession;
}
