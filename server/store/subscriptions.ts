/** Push subscriptions. Each belongs to a token, and the database removes it together with its link or its device. */

import type { Kysely, SelectQueryBuilder } from "kysely";
import { LIMITS } from "../../protocol/limits.ts";
import type { Subscription } from "../../protocol/notify.ts";
import { OWNER_TOKEN } from "../common/scope.ts";
import { issuerFor, SqlDevices, userOf } from "./devices.ts";
import { readSharing } from "./sharing.ts";
import type { Tables } from "./tables.ts";

/** The token that a subscription belongs to: a link's, a device's, or else the owner's own. */
export type Subscriber = { link: string } | { issuer: string; device: string | undefined };

export interface StoredSubscription extends Subscription {
  id: string;
  /** The link of a guest's subscription, and the account of a user's. Both are null for the owner token. */
  link: string | null;
  user: string | null;
}

/** `issuer` is the fingerprint of the current owner token. */
export interface Audience {
  session: string;
  issuer: string;
  now: number;
}

export interface SubscriptionStore {
  putSubscription(id: string, subscriber: Subscriber, subscription: Subscription, now: number): Promise<void>;
  removeSubscription(id: string): Promise<void>;
  /**
   * Those that are told of the session: its owner's, those of the people it is shared with by name, and then those of
   * its links that have not expired. With `id`, only that one.
   */
  subscriptions(audience: Audience, id?: string): Promise<StoredSubscription[]>;
  hasSubscriptions(): Promise<boolean>;
  /** Reads a secret that all nodes share. The first node to ask for it stores what `make` gives. */
  secret(name: string, make: () => string): Promise<string>;
}

export class SqlSubscriptions extends SqlDevices implements SubscriptionStore {
  async putSubscription(id: string, subscriber: Subscriber, subscription: Subscription, now: number): Promise<void> {
    const token =
      "link" in subscriber
        ? { issuer: null, device_id: null, link_id: subscriber.link }
        : { issuer: subscriber.issuer, device_id: subscriber.device ?? null, link_id: null };
    const fields = { ...token, renewed_at: now, json: JSON.stringify(subscription) };
    await this.db.transaction().execute(async (db) => {
      await db
        .insertInto("subscriptions")
        .values({ id, ...fields })
        .onConflict((conflict) => conflict.column("id").doUpdateSet(fields))
        .execute();
      const others = await idsOf(db, subscriber).where("id", "!=", id).orderBy("renewed_at", "desc").execute();
      for (const oldest of others.slice(LIMITS.subscriptions - 1)) {
        await db.deleteFrom("subscriptions").where("id", "=", oldest.id).execute();
      }
    });
  }

  async removeSubscription(id: string): Promise<void> {
    await this.db.deleteFrom("subscriptions").where("id", "=", id).execute();
  }

  async subscriptions({ session, issuer, now }: Audience, id?: string): Promise<StoredSubscription[]> {
    let all = this.db
      .selectFrom("subscriptions")
      .select(["subscriptions.id", "issuer", "link_id", "subscriptions.json"])
      .orderBy("renewed_at", "desc");
    if (id !== undefined) all = all.where("subscriptions.id", "=", id);
    const { owner = OWNER_TOKEN, users = new Map() } = (await readSharing(this.db, [session])).get(session) ?? {};
    const issuers = [owner, ...users.keys()].map((user) => (user === OWNER_TOKEN ? issuer : issuerFor(user)));
    const owners = await all.where("issuer", "in", issuers).execute();
    const guests = await all
      .innerJoin("links", "links.id", "link_id")
      .where("session_id", "=", session)
      .where((link) => link("expires_at", "is", null).or("expires_at", ">", now))
      .limit(LIMITS.guestSubscriptions)
      .execute();
    return [...owners, ...guests].map((row) => ({
      ...(JSON.parse(row.json) as Subscription),
      id: row.id,
      link: row.link_id,
      user: userOf(row.issuer ?? "") ?? null,
    }));
  }

  async hasSubscriptions(): Promise<boolean> {
    return (await this.db.selectFrom("subscriptions").select("id").limit(1).executeTakeFirst()) !== undefined;
  }

  async secret(name: string, make: () => string): Promise<string> {
    const read = this.db.selectFrom("secrets").select("value").where("name", "=", name);
    const known = await read.executeTakeFirst();
    if (known) return known.value;
    await this.db
      .insertInto("secrets")
      .values({ name, value: make() })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return (await read.executeTakeFirstOrThrow()).value;
  }
}

function idsOf(
  db: Kysely<Tables>,
  subscriber: Subscriber,
): SelectQueryBuilder<Tables, "subscriptions", { id: string }> {
  const ids = db.selectFrom("subscriptions").select("id");
  if ("link" in subscriber) return ids.where("link_id", "=", subscriber.link);
  if (subscriber.device !== undefined) return ids.where("device_id", "=", subscriber.device);
  return ids.where("issuer", "=", subscriber.issuer).where("device_id", "is", null);
}
