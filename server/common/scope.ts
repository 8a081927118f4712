/** Which sessions somebody's list, search and links cover. */

import { contains } from "../../local/paths.ts";
import type { GuestRole, Role } from "../../protocol/people.ts";

/** Stands for the owner token where a session's account is stored. */
export const OWNER_TOKEN = "";

export interface Scope {
  /** The accounts whose sessions the person owns. An admin's include `OWNER_TOKEN`. */
  owners: string[];
  /** Adds the sessions that are shared with this account. */
  sharedWith?: string | undefined;
  /** Adds the sessions that are shared with the team. */
  team?: boolean | undefined;
  /** Leaves out every session whose project is not in this directory. */
  workspace?: string | undefined;
}

export const OWNER_TOKENS_SCOPE: Scope = { owners: [OWNER_TOKEN], team: true };

/** Who owns a session, and who it is shared with. */
export interface Sharing {
  owner: string;
  /** The place in a workspace that the session works on. */
  project: string;
  team: GuestRole | null;
  /** By the id of each person's account. */
  users: Map<string, GuestRole>;
}

/** Undefined if the session is outside the scope. `store/listing.ts` has the same rule in SQL. */
export function roleIn({ owner, project, team, users }: Sharing, scope: Scope): Role | undefined {
  if (scope.workspace !== undefined && !contains(scope.workspace, project)) return undefined;
  if (scope.owners.includes(owner)) return "owner";
  const given = [scope.team && team, scope.sharedWith !== undefined && users.get(scope.sharedWith)];
  return (["driver", "viewer"] as const).find((role) => given.includes(role));
}
