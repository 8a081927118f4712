/** Paired devices, named tokens, and the pairing links that have not been used. Only hashes of their secrets are kept. */

import type { Kysely, Selectable } from "kysely";
import type { Device } from "../../protocol/devices.ts";
import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Receipt } from "../common/state.ts";
import { inChunks } from "./chunks.ts";
import { SqlLinks } from "./links.ts";
import type { Tables } from "./tables.ts";

/** The hash of a secret, and what it descends from: the fingerprint of an owner token, or an account. */
export interface Issued {
  hash: string;
  issuer: string;
}

export interface Pairing extends Issued {
  /** The device that made the link. The link ends with it. */
  madeBy: string | undefined;
  expiresAt: number;
}

export interface IssuedDevice {
  issuer: string;
  device: Device;
}

export interface DeviceStore {
  addPairing(pairing: Pairing, now: number): Promise<void>;
  /** Uses the pairing up and adds the device, unless the pairing is gone or expired at the device's `createdAt`. */
  redeemPairing(pairing: Issued, device: Device, tokenHash: string): Promise<void>;
  removePairings(issuer: string): Promise<void>;
  /** The issuer of a pairing link that has not been used. */
  issuerOfPairing(hash: string): Promise<string | undefined>;
  /** Adds a device that came by no pairing link. Expired tokens are removed first. */
  addDevice(token: Issued, device: Device, receipt: Receipt | undefined): Promise<void>;
  /** Makes another token the device's only one. */
  replaceToken(device: string, hash: string): Promise<void>;
  deviceOf(token: Issued): Promise<Device | undefined>;
  /** The devices with these ids, or the one that has this token, whoever they belong to. */
  findDevices(wanted: { ids: string[] } | { hash: string }): Promise<IssuedDevice[]>;
  /** The oldest first. */
  devices(issuer: string): Promise<Device[]>;
  markDeviceUsed(device: string, time: number): Promise<void>;
  removeDevice(device: string): Promise<void>;
  /** The owner tokens that anything descends from. */
  issuers(): Promise<string[]>;
  /** Removes everything that descends from an owner token. */
  removeIssuer(issuer: string): Promise<void>;
}

const ISSUED = ["pairings", "subscriptions", "devices"] as const;

const ACCOUNT = "user ";

export function issuerFor(user: string): string {
  return ACCOUNT + user;
}

/** Undefined for the fingerprint of an owner token. */
export function userOf(issuer: string): string | undefined {
  return issuer.startsWith(ACCOUNT) ? issuer.slice(ACCOUNT.length) : undefined;
}

export function hasExpired({ token }: Device, now: number): boolean {
  return (token?.expiresAt ?? Number.POSITIVE_INFINITY) <= now;
}

export class SqlDevices extends SqlLinks implements DeviceStore {
  async addPairing({ hash, issuer, madeBy, expiresAt }: Pairing, now: number): Promise<void> {
    await assertRoom(this.db, issuer);
    await this.db.deleteFrom("pairings").where("expires_at", "<=", now).execute();
    await this.db
      .insertInto("pairings")
      .values({ hash, issuer, device_id: madeBy ?? null, expires_at: expiresAt })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  redeemPairing({ hash, issuer }: Issued, device: Device, tokenHash: string): Promise<void> {
    return this.db.transaction().execute(async (db) => {
      // Of two transactions that delete the same row, only one counts it.
      const { numDeletedRows } = await db
        .deleteFrom("pairings")
        .where("hash", "=", hash)
        .where("issuer", "=", issuer)
        .where("expires_at", ">", device.createdAt)
        .executeTakeFirst();
      if (numDeletedRows > 0) await insertDevice(db, { hash: tokenHash, issuer }, device);
    });
  }

  async removePairings(issuer: string): Promise<void> {
    await this.db.deleteFrom("pairings").where("issuer", "=", issuer).execute();
  }

  async issuerOfPairing(hash: string): Promise<string | undefined> {
    return (await this.db.selectFrom("pairings").select("issuer").where("hash", "=", hash).executeTakeFirst())?.issuer;
  }

  async addDevice(token: Issued, device: Device, receipt: Receipt | undefined): Promise<void> {
    const expired = (await this.devices(token.issuer)).filter((other) => hasExpired(other, device.createdAt));
    await this.db.transaction().execute(async (db) => {
      for (const { id } of expired) await db.deleteFrom("devices").where("id", "=", id).execute();
      await insertDevice(db, token, device);
      if (receipt) await db.insertInto("receipts").values(receipt).execute();
    });
  }

  async replaceToken(device: string, hash: string): Promise<void> {
    await this.db.updateTable("devices").set({ hash }).where("id", "=", device).execute();
  }

  async deviceOf({ hash, issuer }: Issued): Promise<Device | undefined> {
    return (await this.findDevices({ hash })).find((found) => found.issuer === issuer)?.device;
  }

  async findDevices(wanted: { ids: string[] } | { hash: string }): Promise<IssuedDevice[]> {
    const all = this.db.selectFrom("devices").selectAll();
    const rows =
      "hash" in wanted
        ? await all.where("hash", "=", wanted.hash).execute()
        : await inChunks(wanted.ids, (ids) => all.where("id", "in", ids).execute());
    return rows.map((row) => ({ issuer: row.issuer, device: toDevice(row) }));
  }

  async devices(issuer: string): Promise<Device[]> {
    const rows = await this.db
      .selectFrom("devices")
      .selectAll()
      .where("issuer", "=", issuer)
      .orderBy("created_at")
      .execute();
    return rows.map(toDevice);
  }

  async markDeviceUsed(device: string, time: number): Promise<void> {
    await this.db.updateTable("devices").set({ used_at: time }).where("id", "=", device).execute();
  }

  async removeDevice(device: string): Promise<void> {
    await this.db.deleteFrom("devices").where("id", "=", device).execute();
  }

  async issuers(): Promise<string[]> {
    const found = await Promise.all(
      ISSUED.map((table) => this.db.selectFrom(table).select("issuer").distinct().execute()),
    );
    const all = new Set(found.flat().flatMap(({ issuer }) => issuer ?? []));
    return [...all].filter((issuer) => userOf(issuer) === undefined);
  }

  removeIssuer(issuer: string): Promise<void> {
    return removeIssued(this.db, issuer);
  }
}

export async function removeIssued(db: Kysely<Tables>, issuer: string): Promise<void> {
  for (const table of ISSUED) await db.deleteFrom(table).where("issuer", "=", issuer).execute();
}

async function insertDevice(db: Kysely<Tables>, { hash, issuer }: Issued, device: Device): Promise<void> {
  const { id, name, createdAt, token } = device;
  await assertRoom(db, issuer);
  const times = { created_at: createdAt, used_at: createdAt };
  const token_limits = token ? JSON.stringify(token) : null;
  await db
    .insertInto("devices")
    .values({ id, hash, issuer, name, token_limits, ...times })
    .execute();
}

function toDevice({ id, name, created_at, used_at, token_limits }: Selectable<Tables["devices"]>): Device {
  const device = { id, name, createdAt: created_at, usedAt: used_at };
  return token_limits === null ? device : { ...device, token: JSON.parse(token_limits) };
}

async function assertRoom(db: Kysely<Tables>, issuer: string): Promise<void> {
  const devices = await db.selectFrom("devices").select("id").where("issuer", "=", issuer).execute();
  if (devices.length < LIMITS.devices) return;
  throw new PierError("too_large", `One person can have ${LIMITS.devices} devices and tokens. Sign one out first.`);
}
