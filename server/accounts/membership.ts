/** One connection or request of a person who has an account, with the rights that it began with. */

import { isDeepStrictEqual } from "node:util";
import type { Device } from "../../protocol/devices.ts";
import { PierError } from "../../protocol/errors.ts";
import type { Role } from "../../protocol/people.ts";
import { inUse } from "../access/devices.ts";
import type { Member } from "../access/member.ts";
import type { Cancel } from "../common/clock.ts";
import type { Directories } from "../common/directories.ts";
import { OWNER_TOKEN, roleIn, type Scope, type Sharing } from "../common/scope.ts";
import type { StoredUser } from "../store/users.ts";
import { type Account, accountRemoved } from "./account.ts";
import type { Deps } from "./deps.ts";
import { GivenDirectories, overlapOf } from "./directories.ts";

/** Keeps track of the connections that are open, and says when something that was read may be out of date. */
export interface Watchlist {
  /** Rises whenever a change in the store is announced. */
  readonly changes: number;
  add(membership: Membership, end: (reason: PierError) => void): Cancel;
  checkIfChangedSince(changes: number): void;
}

/** What the store has now. Each part covers at least what the membership named when the reading began. */
export interface Current {
  now: number;
  devices: Set<string>;
  sessions: Set<string>;
  sharing: Map<string, Sharing>;
}

export class Membership implements Member {
  readonly user: Member["user"];
  readonly expiresAt: number | null;
  readonly scope: Scope;
  readonly models: readonly string[] | null;
  readonly directories: Directories;
  readonly device: Member["device"];
  /** The role in each session that this connection has used. */
  readonly roles = new Map<string, Role>();
  private readonly lookups = new Map<string, ReturnType<Member["roleIn"]>>();
  private readonly rights: object;

  /**
   * @param token The device, if it is known on this node, and the workspace to which it is limited.
   * @param readAt The watchlist's `changes` from before the token was read.
   */
  constructor(
    private readonly deps: Deps,
    private readonly watchlist: Watchlist,
    readonly limits: Account,
    { device, workspace }: { device?: Device | undefined; workspace?: string | undefined },
    private readonly readAt: number,
  ) {
    const { id, name, inTeam, models } = limits.user;
    const admin = limits.user.admin && workspace === undefined;
    this.user = { id, name, admin, trusted: limits.hasHost, inTeam, ...(workspace !== undefined && { workspace }) };
    this.expiresAt = device?.token?.expiresAt ?? null;
    this.scope = scopeOf({ ...limits.user, admin }, workspace);
    this.models = models;
    this.device = device && { ...inUse(deps, device), isNamedToken: device.token !== undefined };
    this.rights = rightsOf(limits.user);
    this.directories =
      workspace === undefined
        ? limits.directories
        : new GivenDirectories(deps.workspaces, () => ({
            workspaces: overlapOf([workspace], limits.directories.roots),
            hasHost: limits.hasHost,
          }));
  }

  /** Calls for one session share one promise, so they go on in the order in which they came. */
  roleIn(session: string): ReturnType<Member["roleIn"]> {
    const lookup = this.lookups.get(session) ?? this.lookUp(session);
    this.lookups.set(session, lookup);
    return lookup;
  }

  watch(end: (reason: PierError) => void): Cancel {
    const remove = this.watchlist.add(this, end);
    this.watchlist.checkIfChangedSince(this.readAt);
    return remove;
  }

  /** Why this connection has to end, if it has. */
  endingIn({ now, devices, sessions, sharing }: Current): PierError | undefined {
    const { user } = this.limits;
    if (user.removed) return accountRemoved();
    if (this.device && !devices.has(this.device.id)) return new PierError("unauthorized", SIGNED_OUT);
    if (this.expiresAt !== null && this.expiresAt <= now)
      return new PierError("unauthorized", "This token has expired.");
    if (!isDeepStrictEqual(rightsOf(user), this.rights)) return accessChanged();

    for (const [session, role] of this.roles) {
      const shared = sharing.get(session);
      if (shared && roleIn(shared, this.scope) !== role) return accessChanged();
      // The session was deleted, and somebody else may use its id again.
      if (!shared && sessions.has(session)) this.forget(session);
    }
    return undefined;
  }

  /** Only a role is remembered, since a session may be made, or shared, at any moment. */
  private async lookUp(session: string): ReturnType<Member["roleIn"]> {
    const { changes } = this.watchlist;
    let role: Role | undefined;
    try {
      const sharing = (await this.deps.store.sharing([session])).get(session);
      role = sharing && roleIn(sharing, this.scope);
      return sharing ? role : "missing";
    } finally {
      if (role) this.roles.set(session, role);
      else this.forget(session);
      this.watchlist.checkIfChangedSince(changes);
    }
  }

  private forget(session: string): void {
    this.roles.delete(session);
    this.lookups.delete(session);
  }
}

export function scopeOf({ id, admin, inTeam }: StoredUser, workspace?: string): Scope {
  return { owners: admin ? [id, OWNER_TOKEN] : [id], sharedWith: id, team: inTeam, workspace };
}

const SIGNED_OUT = "This device was signed out, or its token was revoked. Sign in again.";

/** All that a connection or its page may have relied on. A budget is applied by the sessions. */
function rightsOf({ name, admin, trusted, workspaces, models }: StoredUser): object {
  return { name, admin, trusted, workspaces, models };
}

function accessChanged(): PierError {
  return new PierError("access_changed", "Your rights have changed. Connect again to go on with the new ones.");
}
