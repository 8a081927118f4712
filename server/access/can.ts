/** The one place that decides who may do what. */

import { PierError } from "../../protocol/errors.ts";
import { ROLES } from "../../protocol/people.ts";
import { noSuchSession } from "../common/errors.ts";
import { Principal } from "./principal.ts";

/** A member is the "owner" of their own sessions. The owner token is an "admin". Each may do what those before it may. */
const LEVELS = [...ROLES, "trusted", "admin"] as const;
export type Level = (typeof LEVELS)[number];

/** A command or a route. */
export interface Action {
  /** The lowest level that may do the action. The caller must also have a part in the session that the action names. */
  role: Level;
}

const WHO: Record<Level, string> = {
  viewer: "a viewer",
  driver: "a driver or the owner",
  owner: "the owner",
  trusted: "an admin, or a member who is trusted with the host,",
  admin: "an admin",
};

/**
 * For a member, use the principal that `inSession` gives.
 * @param session The session that the action names, if it names one.
 */
export function can(principal: Principal, action: Action, session: string | undefined): boolean {
  return refusalOf(principal, action, session) === undefined;
}

/** Like `can`, but it throws the refusal. */
export function assertCan(principal: Principal, action: Action, session: string | undefined): void {
  const refusal = refusalOf(principal, action, session);
  if (refusal) throw refusal;
}

/**
 * The caller as they are in one session. In a session that is shared with them, a member is like a guest. One in which
 * they have no part is refused as if it did not exist.
 *
 * @param mayBeMissing Lets a member through to a session that does not exist.
 */
export async function inSession(principal: Principal, session: string, mayBeMissing = false): Promise<Principal> {
  const member = principal.nonAdmin;
  if (!member) return principal;
  const role = await member.roleIn(session);
  if (role === "owner" || (role === "missing" && mayBeMissing)) return principal;
  if (role === undefined || role === "missing") throw noSuchSession(session);
  return new Principal({ member, grant: { role, session } });
}

/** `assertCan` after `inSession`, for a caller that checks before it calls a command. */
export async function assertCanIn(principal: Principal, action: Action, session: string): Promise<void> {
  assertCan(await inSession(principal, session), action, session);
}

/** Nothing is looked up, so the refusal is the same whether or not the session exists. */
function refusalOf(principal: Principal, action: Action, session: string | undefined): PierError | undefined {
  const { ended, only, access, member } = principal;
  if (ended) return ended;
  if (only !== undefined && session !== undefined && session !== only) {
    return new PierError("forbidden", "This link opens one session, and that is not the one.");
  }
  if (LEVELS.indexOf(levelOf(principal)) >= LEVELS.indexOf(action.role)) return undefined;
  if (only === undefined) return new PierError("forbidden", `Only ${WHO[action.role]} may do that.`);
  const who = WHO[action.role === "driver" ? "driver" : "owner"];
  const standing = member ? `the session is shared with you as a ${access.role}` : `this link is a ${access.role}'s`;
  return new PierError("forbidden", `Only ${who} may do that, and ${standing}.`);
}

function levelOf({ access: { role, user } }: Principal): Level {
  if (role !== "owner") return role;
  if (!user || user.admin) return "admin";
  return user.trusted ? "trusted" : "owner";
}
