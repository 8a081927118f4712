/** What the core knows of a caller who has an account. `server/accounts/` has the rest. */

import { PierError } from "../../protocol/errors.ts";
import type { Access, Role } from "../../protocol/people.ts";
import type { Cancel } from "../common/clock.ts";
import type { Directories } from "../common/directories.ts";
import type { OwnerLimits } from "../common/owner-limits.ts";
import type { Scope } from "../common/scope.ts";

/** Marks the token of an account, so that no other token loads the code of the accounts. */
export const USER_TOKEN_PREFIX = "user_";

/** One of a host app's users, who gets private sessions. Give the same rights for every request of one user. */
export interface MemberGrant {
  role: "member";
  /** The host app's own id of the user. Their sessions are stored under it. */
  user: string;
  /** The name that others see. */
  name?: string | undefined;
  /** Default: all of the server's. */
  workspaces?: readonly string[] | undefined;
  /** Lets the user run sessions outside a sandbox. */
  trusted?: boolean | undefined;
  /** Each is "provider/id" or "provider/*". Default: every model. */
  models?: readonly string[] | undefined;
  /** In US dollars a month. */
  budget?: number | undefined;
  /** Aborting this signal ends the user's open sockets and streams. */
  signal?: AbortSignal | undefined;
}

/** The device or named token with which somebody came in. */
export interface DeviceInUse {
  id: string;
  used(): void;
}

/** One connection or request of an account's. Its rights never change: when the account's do, it is ended. */
export interface Member {
  readonly user: NonNullable<Access["user"]>;
  readonly expiresAt: number | null;
  readonly scope: Scope;
  readonly limits: OwnerLimits;
  /** The patterns of the models that the person may use, or null for all. */
  readonly models: readonly string[] | null;
  /** Where the person may make sessions with this token. */
  readonly directories: Directories;
  /** Undefined for a host app's user. */
  readonly device: (DeviceInUse & { isNamedToken: boolean }) | undefined;
  /** Resolves with "missing" if there is no such session, and with undefined if the person has no part in it. */
  roleIn(session: string): Promise<Role | "missing" | undefined>;
  /** Calls `end` when the token stops working, or when any right that has been relied on changes. */
  watch(end: (reason: PierError) => void): Cancel;
}

/** Whether the token expires, or is limited to a workspace. */
export function isLimited({ expiresAt, user }: Member): boolean {
  return expiresAt !== null || user.workspace !== undefined;
}

/** A token with limits could otherwise give itself one that has none. */
export function assertNotLimited(member: Member | undefined): void {
  if (!member || !isLimited(member)) return;
  throw new PierError("forbidden", "A token with an expiry or a workspace cannot manage other tokens.");
}
