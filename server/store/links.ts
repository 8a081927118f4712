/** Guests' links, and the hashes of their tokens. */

import { type Kysely, type RawBuilder, sql } from "kysely";
import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Link } from "../../protocol/people.ts";
import type { Scope } from "../common/scope.ts";
import type { Receipt } from "../common/state.ts";
import { inChunks } from "./chunks.ts";
import { isOwnedIn } from "./listing.ts";
import type { Tables } from "./tables.ts";

export interface LinkFilter {
  session: string | undefined;
  after: string | undefined;
  now: number;
  /** Only the links to sessions that are owned in this scope. */
  ownedIn?: Scope | undefined;
}

export interface LinkStore {
  /** Returns false, and adds nothing, if the session does not exist, or the account that makes the link is removed. */
  addLink(link: Link, receipt: Receipt | undefined, madeBy?: string): Promise<boolean>;
  /** Lets one more token open a link. Undefined if there is no such link. */
  addToken(link: string, hash: string): Promise<Link | undefined>;
  /** The link that a token opens, even if it has expired. */
  linkOf(hash: string): Promise<Link | undefined>;
  /** Up to `LIMITS.links` links that are valid at `now`, ordered by id, starting after the id `after`. */
  links(filter: LinkFilter): Promise<Link[]>;
  /** The ids, among those given, of the links that have not been revoked. */
  survivors(links: string[]): Promise<string[]>;
  /** Says whether there was such a link, to a session that is owned in the scope if one is given. */
  removeLink(link: string, receipt: Receipt | undefined, ownedIn?: Scope): Promise<boolean>;
}

export class SqlLinks implements LinkStore {
  constructor(protected readonly db: Kysely<Tables>) {}

  addLink(link: Link, receipt: Receipt | undefined, madeBy?: string): Promise<boolean> {
    const { id, session, createdAt, expiresAt } = link;
    return this.db.transaction().execute(async (db) => {
      const visible = db.selectFrom("sessions").select("id").where("id", "=", session).where("hidden", "=", 0);
      if (!(await visible.executeTakeFirst())) return false;
      if (madeBy !== undefined && !(await lockUser(db, madeBy))) return false;

      await db.deleteFrom("links").where("session_id", "=", session).where("expires_at", "<=", createdAt).execute();
      const others = await db.selectFrom("links").select("id").where("session_id", "=", session).execute();
      if (others.length >= LIMITS.links) {
        throw new PierError("too_large", `A session can have ${LIMITS.links} links. Revoke some first.`);
      }
      const row = {
        session_id: session,
        id,
        json: JSON.stringify(link),
        expires_at: expiresAt,
        user_id: madeBy ?? null,
      };
      await db.insertInto("links").values(row).execute();
      if (receipt) await db.insertInto("receipts").values(receipt).execute();
      return true;
    });
  }

  addToken(link: string, hash: string): Promise<Link | undefined> {
    return this.db.transaction().execute(async (db) => {
      const row = await db.selectFrom("links").select("json").where("id", "=", link).executeTakeFirst();
      if (row) await db.insertInto("link_tokens").values({ hash, link_id: link }).execute();
      return row && toLink(row);
    });
  }

  async linkOf(hash: string): Promise<Link | undefined> {
    const row = await this.db
      .selectFrom("link_tokens")
      .innerJoin("links", "links.id", "link_tokens.link_id")
      .select("json")
      .where("hash", "=", hash)
      .executeTakeFirst();
    return row && toLink(row);
  }

  async links({ session, after = "", now, ownedIn }: LinkFilter): Promise<Link[]> {
    let query = this.db
      .selectFrom("links")
      .select("json")
      .where("id", ">", after)
      .where(opensSessionIn(ownedIn))
      .where((link) => link("expires_at", "is", null).or("expires_at", ">", now))
      .orderBy("id")
      .limit(LIMITS.links);
    if (session !== undefined) query = query.where("session_id", "=", session);
    return (await query.execute()).map(toLink);
  }

  async survivors(links: string[]): Promise<string[]> {
    const rows = await inChunks(links, (ids) =>
      this.db.selectFrom("links").select("id").where("id", "in", ids).execute(),
    );
    return rows.map(({ id }) => id);
  }

  removeLink(link: string, receipt: Receipt | undefined, ownedIn?: Scope): Promise<boolean> {
    return this.db.transaction().execute(async (db) => {
      const { numDeletedRows } = await db
        .deleteFrom("links")
        .where("id", "=", link)
        .where(opensSessionIn(ownedIn))
        .executeTakeFirst();
      if (numDeletedRows > 0 && receipt) await db.insertInto("receipts").values(receipt).execute();
      return numDeletedRows > 0;
    });
  }
}

/** Whether the person is still there. If so, their removal waits for the caller's transaction, and then undoes its work. */
export async function lockUser(db: Kysely<Tables>, user: string): Promise<boolean> {
  const { numUpdatedRows } = await db
    .updateTable("users")
    .set({ removed: 0 })
    .where("id", "=", user)
    .where("removed", "=", 0)
    .executeTakeFirst();
  return numUpdatedRows > 0;
}

function opensSessionIn(scope: Scope | undefined): RawBuilder<boolean> {
  return scope ? sql`session_id in (select id from sessions where ${isOwnedIn(scope)})` : sql`true`;
}

function toLink({ json }: { json: string }): Link {
  return JSON.parse(json) as Link;
}
