/** The users of a program that embeds Pier. Each gets an account, so that their limits hold while they are away too. */

import { sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { expandPath } from "../../local/paths.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Rights } from "../../protocol/team.ts";
import type { MemberGrant } from "../access/member.ts";
import { tidyLabel } from "../access/principal.ts";
import { hashOf } from "../access/secrets.ts";
import { realDirectory } from "../access/workspaces.ts";
import { storageFailed } from "../common/errors.ts";
import type { Deps } from "./deps.ts";
import { newUser, withChanges } from "./records.ts";
import { toModels } from "./rights.ts";

export function hostSubject(user: string): string {
  return `host ${hashOf(user)}`;
}

/** Makes the account agree with the grant. */
export async function storeHostUser(deps: Deps, grant: MemberGrant): Promise<{ id: string; changed: boolean }> {
  const { store, clock } = deps;
  const details = await detailsOf(grant);
  const subject = hostSubject(grant.user);
  const known = await store.userBy("subject", subject);
  // A user who was removed, and whom the host lets in again, starts afresh.
  if (known && !known.removed) {
    const changed = !isDeepStrictEqual(known, { ...known, ...details });
    if (changed) await store.changeUser(known.id, (user) => withChanges(user, details), undefined).catch(storageFailed);
    return { id: known.id, changed };
  }

  const user = { ...newUser(details.name, details, clock.now()), inTeam: false, subject };
  try {
    await store.addUser(user, undefined);
    return { id: user.id, changed: false };
  } catch (error) {
    // A page's first requests come together.
    const rival = (await store.userBy("subject", subject)) ?? storageFailed(error);
    return { id: rival.id, changed: false };
  }
}

/** Checks the grant, so that a mistake in the host's code cannot give more access than was meant. */
async function detailsOf(grant: MemberGrant): Promise<Rights & { name: string }> {
  const { user, name = "", workspaces = [sep], trusted, models, budget = null } = grant;
  if (typeof user !== "string" || user === "")
    throw new TypeError("authenticate must give a member's user as a string.");
  if (budget !== null && !(budget >= 0 && Number.isFinite(budget))) {
    throw new TypeError("authenticate must give a member's budget as a number of dollars.");
  }
  const real = workspaces.map(async (path) => (await realDirectory(expandPath(path))) ?? expandPath(path));
  return {
    name: [...tidyLabel(name)].slice(0, LIMITS.displayNameLength).join("") || "Member",
    admin: false,
    trusted: trusted === true,
    workspaces: await Promise.all(real),
    models: models ? toModels(models) : null,
    budget,
  };
}
