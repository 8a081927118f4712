/** The owner's paired devices, and the pairing links that have not been used. Only hashes of their secrets are kept. */

import type { Kysely } from "kysely";
import type { Device } from "../../protocol/devices.ts";
import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { SqlLinks } from "./links.ts";
import type { Tables } from "./tables.ts";

/** The hash of a secret, and the fingerprint of the owner token that it descends from. */
export interface Issued {
  hash: string;
  issuer: string;
}

export interface Pairing extends Issued {
  /** The device that made the link. The link ends with it. */
  madeBy: string | undefined;
  expiresAt: number;
}

export interface DeviceStore {
  addPairing(pairing: Pairing, now: number): Promise<void>;
  /** Uses the pairing up and adds the device, unless the pairing is gone or expired at the device's `createdAt`. */
  redeemPairing(pairing: Issued, device: Device, tokenHash: string): Promise<void>;
  deviceOf(token: Issued): Promise<Device | undefined>;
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

const COLUMNS = ["id", "name", "created_at as createdAt", "used_at as usedAt"] as const;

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

  redeemPairing({ hash, issuer }: Issued, { id, name, createdAt }: Device, tokenHash: string): Promise<void> {
    return this.db.transaction().execute(async (db) => {
      // Of two transactions that delete the same row, only one counts it.
      const { numDeletedRows } = await db
        .deleteFrom("pairings")
        .where("hash", "=", hash)
        .where("issuer", "=", issuer)
        .where("expires_at", ">", createdAt)
        .executeTakeFirst();
      if (numDeletedRows === 0n) return;
      await assertRoom(db, issuer);
      const row = { id, hash: tokenHash, issuer, name, created_at: createdAt, used_at: createdAt };
      await db.insertInto("devices").values(row).execute();
    });
  }

  deviceOf({ hash, issuer }: Issued): Promise<Device | undefined> {
    return this.db
      .selectFrom("devices")
      .select(COLUMNS)
      .where("hash", "=", hash)
      .where("issuer", "=", issuer)
      .executeTakeFirst();
  }

  devices(issuer: string): Promise<Device[]> {
    return this.db.selectFrom("devices").select(COLUMNS).where("issuer", "=", issuer).orderBy("created_at").execute();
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
    return [...new Set(found.flat().flatMap(({ issuer }) => issuer ?? []))];
  }

  async removeIssuer(issuer: string): Promise<void> {
    for (const table of ISSUED) {
      await this.db.deleteFrom(table).where("issuer", "=", issuer).execute();
    }
  }
}

async function assertRoom(db: Kysely<Tables>, issuer: string): Promise<void> {
  const devices = await db.selectFrom("devices").select("id").where("issuer", "=", issuer).execute();
  if (devices.length < LIMITS.devices) return;
  throw new PierError("too_large", `The owner can have ${LIMITS.devices} devices. Sign one out first.`);
}
