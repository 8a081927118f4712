/** The one place that decides who may do what. */

import { PierError } from "../../protocol/errors.ts";
import { ROLES, type Role } from "../../protocol/people.ts";
import type { Principal } from "./principal.ts";

/** A command or a route. */
export interface Action {
  /** The lowest role that may do the action. A guest must also be a guest of the session that the action names. */
  role: Role;
}

/** @param session The session that the action names, if it names one. */
export function can(principal: Principal, action: Action, session: string | undefined): boolean {
  return refusalOf(principal, action, session) === undefined;
}

/** Like `can`, but it throws the refusal. */
export function assertCan(principal: Principal, action: Action, session: string | undefined): void {
  const refusal = refusalOf(principal, action, session);
  if (refusal) throw refusal;
}

/** Nothing is looked up, so the refusal is the same whether or not the session exists. */
function refusalOf(principal: Principal, action: Action, session: string | undefined): PierError | undefined {
  const { ended, only, access } = principal;
  if (ended) return ended;
  if (only !== undefined && session !== undefined && session !== only) {
    return new PierError("forbidden", "This link opens one session, and that is not the one.");
  }
  if (ROLES.indexOf(access.role) < ROLES.indexOf(action.role)) {
    const who = action.role === "owner" ? "the owner" : "a driver or the owner";
    return new PierError("forbidden", `Only ${who} may do that, and this link is a ${access.role}'s.`);
  }
  return undefined;
}
