/** Accounts, and the domains whose people may sign on. */

import type { Kysely } from "kysely";
import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ListedDomain, Rights, User } from "../../protocol/team.ts";
import { nameKey } from "../../protocol/text.ts";
import { OWNER_TOKEN } from "../common/scope.ts";
import type { Receipt } from "../common/state.ts";
import { inChunks } from "./chunks.ts";
import { issuerFor, removeIssued, userOf } from "./devices.ts";
import { SqlSubscriptions } from "./subscriptions.ts";
import type { Tables } from "./tables.ts";

export interface StoredUser extends User {
  /** False for a user of a program that embeds Pier. */
  inTeam: boolean;
  subject: string | null;
  removed: boolean;
  /** Rises with each change. */
  revision: number;
}

export interface UserChange {
  user: StoredUser;
  /** Also removes the links that the person has made. */
  endLinks?: boolean;
}

export interface UserStore {
  addUser(user: StoredUser, receipt: Receipt | undefined): Promise<void>;
  /** `change` runs while no other change to the person is under way. Rejects if the person is removed. */
  changeUser(id: string, change: (user: StoredUser) => UserChange, receipt: Receipt | undefined): Promise<void>;
  /** Ends the person's tokens and shares, and every link to their sessions, which pass to the owner token. */
  removeUser(id: string, receipt: Receipt | undefined): Promise<void>;
  /** These two find removed people too. */
  users(ids: string[]): Promise<StoredUser[]>;
  userBy(field: "email" | "subject", value: string): Promise<StoredUser | undefined>;
  /** Everybody who is on the team now. */
  team(): Promise<StoredUser[]>;
  /** The last use of any of each person's devices and tokens, by the person's id. */
  lastUses(): Promise<Map<string, number>>;
  domains(): Promise<ListedDomain[]>;
  /** Without `rights`, the domain is taken off the list. */
  putDomain(
    domain: string,
    rights: Omit<ListedDomain, "domain"> | undefined,
    receipt: Receipt | undefined,
  ): Promise<void>;
}

export abstract class SqlUsers extends SqlSubscriptions implements UserStore {
  addUser(user: StoredUser, receipt: Receipt | undefined): Promise<void> {
    return this.db.transaction().execute(async (db) => {
      if (user.inTeam) await assertRoom(db);
      await makeUnique(db, user);
      await db.insertInto("users").values(toRow(user)).execute();
      if (receipt) await db.insertInto("receipts").values(receipt).execute();
    });
  }

  changeUser(id: string, change: (user: StoredUser) => UserChange, receipt: Receipt | undefined): Promise<void> {
    return this.db.transaction().execute(async (db) => {
      const before = await nextRevision(db, id);
      const { user, endLinks } = change(before);
      await makeUnique(db, user);
      await db.updateTable("users").set(toRow(user)).where("id", "=", id).execute();
      // An admin can share any session with themselves.
      if (before.admin && !user.admin) await db.deleteFrom("shares").where("user_id", "=", id).execute();
      if (endLinks) await db.deleteFrom("links").where("user_id", "=", id).execute();
      if (receipt) await db.insertInto("receipts").values(receipt).execute();
    });
  }

  removeUser(id: string, receipt: Receipt | undefined): Promise<void> {
    return this.db.transaction().execute(async (db) => {
      await nextRevision(db, id);
      await db.updateTable("users").set({ removed: 1, name_key: null }).where("id", "=", id).execute();
      await removeIssued(db, issuerFor(id));
      const theirSessions = db.selectFrom("sessions").select("id").where("user_id", "=", id);
      for (const table of ["links", "shares"] as const) {
        await db.deleteFrom(table).where("user_id", "=", id).execute();
        await db.deleteFrom(table).where("session_id", "in", theirSessions).execute();
      }
      await db
        .updateTable("sessions")
        .set({ user_id: OWNER_TOKEN, team_role: null })
        .where("user_id", "=", id)
        .execute();
      if (receipt) await db.insertInto("receipts").values(receipt).execute();
    });
  }

  async users(ids: string[]): Promise<StoredUser[]> {
    const rows = await inChunks(ids, (some) =>
      this.db.selectFrom("users").selectAll().where("id", "in", some).execute(),
    );
    return rows.map(toUser);
  }

  async userBy(field: "email" | "subject", value: string): Promise<StoredUser | undefined> {
    const row = await this.db.selectFrom("users").selectAll().where(field, "=", value).executeTakeFirst();
    return row && toUser(row);
  }

  async team(): Promise<StoredUser[]> {
    const rows = await this.db.selectFrom("users").selectAll().where("name_key", "is not", null).execute();
    // Sorted here, since the two databases order text differently.
    return rows.map(toUser).sort((a, b) => a.name.localeCompare(b.name));
  }

  async lastUses(): Promise<Map<string, number>> {
    const rows = await this.db
      .selectFrom("devices")
      .select(({ fn }) => ["issuer", fn.max("used_at").as("usedAt")])
      .groupBy("issuer")
      .execute();
    return new Map(rows.map(({ issuer, usedAt }) => [userOf(issuer) ?? OWNER_TOKEN, usedAt]));
  }

  async domains(): Promise<ListedDomain[]> {
    const rows = await this.db.selectFrom("domains").selectAll().orderBy("domain").execute();
    return rows.map(({ domain, rights }) => ({ domain, ...JSON.parse(rights) }));
  }

  putDomain(domain: string, rights: object | undefined, receipt: Receipt | undefined): Promise<void> {
    return this.db.transaction().execute(async (db) => {
      await db.deleteFrom("domains").where("domain", "=", domain).execute();
      if (rights) {
        const others = await db.selectFrom("domains").select("domain").execute();
        if (others.length >= LIMITS.signOnDomains) {
          throw new PierError("too_large", `${LIMITS.signOnDomains} domains can be listed. Remove one first.`);
        }
        await db
          .insertInto("domains")
          .values({ domain, rights: JSON.stringify(rights) })
          .execute();
      }
      if (receipt) await db.insertInto("receipts").values(receipt).execute();
    });
  }
}

export function noSuchUser(id: string): PierError {
  return new PierError("not_found", `There is no user ${JSON.stringify(id)}. List the users to see their ids.`);
}

/** Locks the person's row until the transaction ends. */
async function nextRevision(db: Kysely<Tables>, id: string): Promise<StoredUser> {
  const row = await db
    .updateTable("users")
    .set((column) => ({ revision: column("revision", "+", 1) }))
    .where("id", "=", id)
    .where("removed", "=", 0)
    .returningAll()
    .executeTakeFirstOrThrow(() => noSuchUser(id));
  return toUser(row);
}

/** Refuses a name or an address that is in use. An address or a subject is taken from a removed person who has it. */
async function makeUnique(db: Kysely<Tables>, user: StoredUser): Promise<void> {
  const { id, name_key, email, subject } = toRow(user);
  const others = db.selectFrom("users").select("name").where("id", "!=", id).where("removed", "=", 0);
  const namesake = name_key && (await others.where("name_key", "=", name_key).executeTakeFirst());
  if (namesake) throw new PierError("invalid_request", `There is a user ${namesake.name} already. Use another name.`);
  const addressee = email && (await others.where("email", "=", email).executeTakeFirst());
  if (addressee) throw new PierError("invalid_request", `${email} is the address of ${addressee.name} already.`);
  const removed = db.updateTable("users").where("removed", "=", 1);
  if (email !== null) await removed.set({ email: null }).where("email", "=", email).execute();
  if (subject !== null) await removed.set({ subject: null }).where("subject", "=", subject).execute();
}

async function assertRoom(db: Kysely<Tables>): Promise<void> {
  const team = await db.selectFrom("users").select("id").where("name_key", "is not", null).execute();
  if (team.length < LIMITS.users) return;
  throw new PierError("too_large", `A team can have ${LIMITS.users} people. Remove somebody first.`);
}

function toRow(user: StoredUser): Tables["users"] {
  const { id, name, email, subject, revision, admin, trusted, workspaces, models, budget } = user;
  const rights = JSON.stringify({ admin, trusted, workspaces, models, budget } satisfies Rights);
  const name_key = user.inTeam ? nameKey(name) : null;
  return { id, name, name_key, email, subject, removed: 0, revision, created_at: user.createdAt, rights };
}

function toUser({ name_key, removed, created_at, rights, ...row }: Tables["users"]): StoredUser {
  const standing = { inTeam: name_key !== null, removed: removed === 1 };
  return { ...row, ...(JSON.parse(rights) as Rights), ...standing, createdAt: created_at };
}
