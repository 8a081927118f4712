/** Who a token stands for, and what they may do. Users of one token share one principal, and lose access together. */

import type { FastifyRequest } from "fastify";
import { PierError } from "../../protocol/errors.ts";
import { type Access, type Actor, type Link, ROLES } from "../../protocol/people.ts";
import { firstBytes } from "../../protocol/text.ts";
import type { Cancel } from "../common/clock.ts";
import { OWNER_TOKENS_SCOPE, type Scope } from "../common/scope.ts";
import type { DeviceInUse, Member, MemberGrant } from "./member.ts";
import type { Issuer } from "./secrets.ts";

/** A limit in bytes is needed too, since the limit on a name counts a letter with any number of marks as one. */
const LABEL_BYTES = 2048;

/** What a host app allows one of its own users. */
export type Grant = ({ role: "owner" } | { role: "viewer" | "driver"; session: string }) & {
  /** The name that others see. The user cannot change it. */
  name?: string | undefined;
  /** Aborting this signal ends the user's open sockets and streams. */
  signal?: AbortSignal | undefined;
};

type Granted = Grant | MemberGrant | null | undefined;

/** Return null or undefined to fall back to Pier's own tokens. */
export type Authenticate = (request: FastifyRequest, token: string | undefined) => Granted | Promise<Granted>;

/** How the owner came in: with the owner token, or with the token of a device that descends from it. */
export interface OwnerSignIn {
  issuer: Issuer;
  device?: DeviceInUse;
}

/** What a principal stands on. With none of these, it is the owner. */
interface Credentials {
  link?: Link;
  owner?: OwnerSignIn;
  member?: Member;
  /** The rights that a host app has given, or a member's rights in a session that is shared with them. */
  grant?: Grant;
}

export class Principal {
  readonly access: Access;
  readonly link: Link | undefined;
  readonly owner: OwnerSignIn | undefined;
  readonly member: Member | undefined;
  private readonly grant: Grant | undefined;
  private endReason: PierError | undefined;
  private readonly holders = new Set<(reason: PierError) => void>();

  constructor({ link, owner, member, grant }: Credentials = {}) {
    this.link = link;
    this.owner = owner;
    this.member = member;
    this.grant = grant;
    const source = link ?? grant;
    const session = source && source.role !== "owner" ? source.session : null;
    const expiresAt = (link ?? member)?.expiresAt ?? null;
    this.access = { role: source?.role ?? "owner", session, expiresAt, ...(member && { user: member.user }) };
  }

  /** Checks the grant, so that a mistake in the host's code cannot give more access than was meant. */
  static granted(grant: Grant): Principal {
    const sound =
      ROLES.includes(grant.role) && (grant.role === "owner") !== ("session" in grant && Boolean(grant.session));
    if (sound) return new Principal({ grant });
    throw new TypeError(
      'authenticate must give the role "owner", "member" with a user, or "driver" or "viewer" with a session.',
    );
  }

  /** The one session that a guest may know of. */
  get only(): string | undefined {
    return this.access.session ?? undefined;
  }

  /** The member that this is, unless that is an admin, to whom every session is open. */
  get nonAdmin(): Member | undefined {
    return this.member?.user.admin ? undefined : this.member;
  }

  /** What this principal's list and search cover. */
  get view(): { only: string } | { scope: Scope } {
    const { only, member } = this;
    return only === undefined ? { scope: member?.scope ?? OWNER_TOKENS_SCOPE } : { only };
  }

  get device(): DeviceInUse | undefined {
    return (this.owner ?? this.member)?.device;
  }

  /** Why the token is no longer valid. Undefined while it is valid. */
  get ended(): PierError | undefined {
    if (this.grant?.signal?.aborted) this.withdraw();
    return this.endReason;
  }

  actor(chosenName = ""): Actor {
    const { link, access } = this;
    if (access.user) return { name: access.user.name, role: access.role, user: access.user.id };
    const name = tidyLabel(this.grant?.name || chosenName) || link?.label || (this.only ? "Guest" : "Owner");
    return { name, role: access.role, link: link?.id };
  }

  /** Calls `lose` when the token stops being valid, or at once if it is invalid already. */
  hold(lose: (reason: PierError) => void): Cancel {
    const signal = this.grant?.signal;
    const { ended } = this;
    if (ended) lose(ended);
    else this.holders.add(lose);
    signal?.addEventListener("abort", this.withdraw);
    const unwatch = this.member?.watch((reason) => this.endWith(reason));
    return () => {
      unwatch?.();
      this.holders.delete(lose);
      if (this.holders.size === 0) signal?.removeEventListener("abort", this.withdraw);
    };
  }

  end(message: string): void {
    this.endWith(new PierError("unauthorized", message));
  }

  private endWith(reason: PierError): void {
    this.endReason ??= reason;
    for (const lose of this.holders) lose(this.endReason);
    this.holders.clear();
  }

  private readonly withdraw = (): void => this.end("Your access has ended. Sign in again.");
}

/** Makes a label one line, without control characters that could rearrange the text around it. */
export function tidyLabel(text: string): string {
  return firstBytes(text, LABEL_BYTES)
    .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ")
    .trim();
}
