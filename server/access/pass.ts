/** What a token was found to allow. All who came in with the same token share one pass, and lose it together. */

import type { FastifyRequest } from "fastify";
import { PierError } from "../../protocol/errors.ts";
import { type Access, type Actor, type Link, ROLES, type Role } from "../../protocol/people.ts";
import type { Cancel } from "../session/environment.ts";

/** What a host app allows one of its own users. */
export type Grant = ({ role: "owner" } | { role: "viewer" | "driver"; session: string }) & {
  /** What others see them as. They cannot change it. */
  name?: string | undefined;
  /** Ends their open sockets and streams. */
  signal?: AbortSignal | undefined;
};

/** Nothing leaves the request to Pier's own tokens. */
export type Authenticate = (
  request: FastifyRequest,
  token: string | undefined,
) => Grant | null | undefined | Promise<Grant | null | undefined>;

export class Pass {
  readonly access: Access;
  private ended: PierError | undefined;
  private readonly holders = new Set<(reason: PierError) => void>();

  /** With neither, it is the owner's. */
  constructor(
    private readonly link?: Link,
    private readonly grant?: Grant,
  ) {
    const source = link ?? grant;
    const session = source && source.role !== "owner" ? source.session : null;
    this.access = { role: source?.role ?? "owner", session, expiresAt: link?.expiresAt ?? null };
  }

  /** A mistake in the host's code must not pass for more than it meant. */
  static granted(grant: Grant): Pass {
    const sound =
      ROLES.includes(grant.role) && (grant.role === "owner") !== ("session" in grant && Boolean(grant.session));
    if (sound) return new Pass(undefined, grant);
    throw new TypeError('authenticate must give the role "owner", or "driver" or "viewer" with a session.');
  }

  /** The one session that a guest may know of. */
  get only(): string | undefined {
    return this.access.session ?? undefined;
  }

  /** Nothing is looked up, so the refusal is the same whether or not the session exists. */
  check(needed: Role, session: string | undefined): void {
    if (this.grant?.signal?.aborted) this.withdraw();
    if (this.ended) throw this.ended;
    const { role } = this.access;
    if (this.only !== undefined && session !== undefined && session !== this.only) {
      throw new PierError("forbidden", "This link opens one session, and that is not the one.");
    }
    if (ROLES.indexOf(role) < ROLES.indexOf(needed)) {
      const who = needed === "owner" ? "the owner" : "a driver or the owner";
      throw new PierError("forbidden", `Only ${who} may do that, and this link is a ${role}'s.`);
    }
  }

  actor(chosenName = ""): Actor {
    const name = tidyLabel(this.grant?.name || chosenName) || this.link?.label || (this.only ? "Guest" : "Owner");
    return { name, role: this.access.role, link: this.link?.id };
  }

  /** Calls `lose` when the token stops being good, or at once if it has. */
  hold(lose: (reason: PierError) => void): Cancel {
    const signal = this.grant?.signal;
    if (signal?.aborted) this.withdraw();
    if (this.ended) lose(this.ended);
    else this.holders.add(lose);
    signal?.addEventListener("abort", this.withdraw);
    return () => {
      this.holders.delete(lose);
      if (this.holders.size === 0) signal?.removeEventListener("abort", this.withdraw);
    };
  }

  end(message: string): void {
    this.ended ??= new PierError("unauthorized", message);
    for (const lose of this.holders) lose(this.ended);
    this.holders.clear();
  }

  private readonly withdraw = (): void => this.end("Your access has ended. Sign in again.");
}

/** One line, without the controls that would let it rearrange the text around it. */
export function tidyLabel(text: string): string {
  return text.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ").trim();
}
