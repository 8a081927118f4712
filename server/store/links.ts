/** Guests' links, and the hashes of their tokens. */

import type { Kysely } from "kysely";
import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Link } from "../../protocol/people.ts";
import type { Receipt } from "../common/state.ts";
import type { Tables } from "./tables.ts";

export interface LinkStore {
  /** Returns false, and adds nothing, if the session does not exist. */
  addLink(link: Link, receipt: Receipt | undefined): Promise<boolean>;
  /** Lets one more token open a link. Undefined if there is no such link. */
  addToken(link: string, hash: string): Promise<Link | undefined>;
  /** The link that a token opens, even if it has expired. */
  linkOf(hash: string): Promise<Link | undefined>;
  /** Up to `LIMITS.links` links that are valid at `now`, ordered by id, starting after the id `after`. */
  links(filter: { session: string | undefined; after: string | undefined; now: number }): Promise<Link[]>;
  /** The ids, among those given, of the links that have not been revoked. */
  survivors(links: string[]): Promise<string[]>;
  /** Says whether there was such a link. */
  removeLink(link: string, receipt: Receipt | undefined): Promise<boolean>;
}

export class SqlLinks implements LinkStore {
  constructor(protected readonly db: Kysely<Tables>) {}

  addLink(link: Link, receipt: Receipt | undefined): Promise<boolean> {
    const { id, session, createdAt, expiresAt } = link;
    return this.db.transaction().execute(async (db) => {
      const visible = db.selectFrom("sessions").select("id").where("id", "=", session).where("hidden", "=", 0);
      if (!(await visible.executeTakeFirst())) return false;

      await db.deleteFrom("links").where("session_id", "=", session).where("expires_at", "<=", createdAt).execute();
      const others = await db.selectFrom("links").select("id").where("session_id", "=", session).execute();
      if (others.length >= LIMITS.links) {
        throw new PierError("too_large", `A session can have ${LIMITS.links} links. Revoke some first.`);
      }
      const row = { session_id: session, id, json: JSON.stringify(link), expires_at: expiresAt };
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

  async links({ session, after = "", now }: Parameters<LinkStore["links"]>[0]): Promise<Link[]> {
    let query = this.db
      .selectFrom("links")
      .select("json")
      .where("id", ">", after)
      .where((link) => link("expires_at", "is", null).or("expires_at", ">", now))
      .orderBy("id")
      .limit(LIMITS.links);
    if (session !== undefined) query = query.where("session_id", "=", session);
    return (await query.execute()).map(toLink);
  }

  async survivors(links: string[]): Promise<string[]> {
    const rows = await this.db.selectFrom("links").select("id").where("id", "in", links).execute();
    return rows.map(({ id }) => id);
  }

  removeLink(link: string, receipt: Receipt | undefined): Promise<boolean> {
    return this.db.transaction().execute(async (db) => {
      const { numDeletedRows } = await db.deleteFrom("links").where("id", "=", link).executeTakeFirst();
      if (numDeletedRows > 0 && receipt) await db.insertInto("receipts").values(receipt).execute();
      return numDeletedRows > 0;
    });
  }
}

function toLink({ json }: { json: string }): Link {
  return JSON.parse(json) as Link;
}
