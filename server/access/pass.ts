/** What a token was found to allow. All who came in with the same token share one pass, and lose it together. */

import { PierError } from "../../protocol/errors.ts";
import { type Access, type Actor, type Link, ROLES, type Role } from "../../protocol/people.ts";
import type { Cancel } from "../session/environment.ts";

export class Pass {
  readonly access: Access;
  private ended: PierError | undefined;
  private readonly holders = new Set<(reason: PierError) => void>();

  /** @param link Absent for the owner. */
  constructor(private readonly link?: Link) {
    this.access = { role: link?.role ?? "owner", session: link?.session ?? null, expiresAt: link?.expiresAt ?? null };
  }

  /** The one session that a guest may know of. */
  get only(): string | undefined {
    return this.access.session ?? undefined;
  }

  /** Nothing is looked up, so the refusal is the same whether or not the session exists. */
  check(needed: Role, session: string | undefined): void {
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
    const name = tidyLabel(chosenName) || this.link?.label || (this.link ? "Guest" : "Owner");
    return { name, role: this.access.role, link: this.link?.id };
  }

  /** Calls `lose` when the token stops being good, or at once if it has. */
  hold(lose: (reason: PierError) => void): Cancel {
    if (this.ended) lose(this.ended);
    else this.holders.add(lose);
    return () => void this.holders.delete(lose);
  }

  end(message: string): void {
    this.ended ??= new PierError("unauthorized", message);
    for (const lose of this.holders) lose(this.ended);
    this.holders.clear();
  }
}

/** One line, without the controls that would let it rearrange the text around it. */
export function tidyLabel(text: string): string {
  return text.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ").trim();
}
