/** Builds the stored record of a person. */

import { randomBytes } from "node:crypto";
import type { Rights } from "../../protocol/team.ts";
import type { StoredUser, UserChange } from "../store/users.ts";
import { isNarrower } from "./rights.ts";

export function newUser(name: string, rights: Rights, createdAt: number): StoredUser {
  const id = `u${randomBytes(8).toString("hex")}`;
  return { id, name, email: null, ...rights, createdAt, inTeam: true, subject: null, removed: false, revision: 0 };
}

export function withChanges(before: StoredUser, changes: Partial<StoredUser>): UserChange {
  const user = { ...before, ...changes };
  // A new address says that somebody else, or the same person at another provider, is to sign on.
  if (user.inTeam && user.email !== before.email) user.subject = null;
  // A link would give back what its maker has lost.
  return { user, endLinks: isNarrower(before, user) };
}
