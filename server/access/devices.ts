/** Pairs the owner's devices, and keeps track of those that are signed in. */

import { createHmac, randomBytes } from "node:crypto";
import type { Device, Paired, PairRequest } from "../../protocol/devices.ts";
import { PierError } from "../../protocol/errors.ts";
import { TIMING } from "../../protocol/limits.ts";
import type { Clock } from "../common/clock.ts";
import { storageFailed } from "../common/errors.ts";
import type { Pairing } from "../store/devices.ts";
import type { Store } from "../store/store.ts";
import type { DeviceInUse } from "./member.ts";
import { Principal, tidyLabel } from "./principal.ts";
import { hashOf, type Issuer, newToken } from "./secrets.ts";

/** Marks a device's token, so that no other token is looked for among the devices. */
const PREFIX = "device_";

/** A device's last use is written down this often at most. */
const USE_PRECISION_MS = 60_000;

const SIGNED_OUT = "This device was signed out. Pair it again with: pier pair";

interface Deps {
  store: Store;
  clock: Clock;
}

/** The devices of one owner token. A new owner token gets a new object. */
export class Devices {
  /** The principal of each device that has been used, by the device's id. */
  private readonly principals = new Map<string, Principal>();
  /** Counts sign-outs, to detect one that happens during a read. */
  private signOuts = 0;
  private retired = false;

  constructor(
    private readonly deps: Deps,
    readonly issuer: Issuer,
  ) {}

  async authenticate(token: string): Promise<Principal | undefined> {
    if (!token.startsWith(PREFIX)) return undefined;
    const { signOuts } = this;
    const device = await this.deps.store.deviceOf({ hash: hashOf(token), issuer: await this.issuer.fingerprint() });
    if (!device || this.retired) return undefined;
    if (signOuts !== this.signOuts) return this.authenticate(token);

    const principal = this.principals.get(device.id) ?? this.principalOf(device);
    this.principals.set(device.id, principal);
    principal.owner?.device?.used();
    return principal;
  }

  /** Makes the code of a pairing link. */
  async offer({ owner }: Principal): Promise<{ code: string; expiresAt: number }> {
    if (!owner)
      throw new PierError("invalid_request", "Pairing needs the owner token. Sign in to the app on that device.");
    // The caller's own issuer, so that a request that races with a rotation gains nothing.
    const issuer = await owner.issuer.fingerprint();
    return addPairing(this.deps, { issuer, madeBy: owner.device?.id }, TIMING.pairingMs);
  }

  /** Undefined if the code does not work. */
  async redeem({ code, name, key = newToken() }: PairRequest): Promise<Paired | undefined> {
    const { store, clock } = this.deps;
    // Derived, so that a device whose answer was lost gets the same token again, though only its hash is stored.
    const token =
      PREFIX +
      createHmac("sha256", this.issuer.token)
        .update(JSON.stringify([code, key]))
        .digest("base64url");
    const issuer = await this.issuer.fingerprint();
    const made = newDevice(name, clock.now());
    await store.redeemPairing({ hash: hashOf(code), issuer }, made, hashOf(token)).catch(storageFailed);
    const device = await store.deviceOf({ hash: hashOf(token), issuer });
    return device && { token, device };
  }

  async list(): Promise<Device[]> {
    return this.deps.store.devices(await this.issuer.fingerprint());
  }

  async signOut(device: string): Promise<void> {
    await this.deps.store.removeDevice(device).catch(storageFailed);
    this.signOuts++;
    const principal = this.principals.get(device);
    this.principals.delete(device);
    // Deferred, so that a device that signs itself out gets its answer first.
    this.deps.clock.after(0, () => principal?.end(SIGNED_OUT));
  }

  /** Disconnects the devices that another node has signed out. */
  async recheck(): Promise<void> {
    this.signOuts++;
    const used = [...this.principals];
    if (used.length === 0) return;
    const alive = new Set((await this.list()).map(({ id }) => id));
    for (const [device, principal] of used.filter(([device]) => !alive.has(device))) {
      this.principals.delete(device);
      principal.end(SIGNED_OUT);
    }
  }

  /** Removes what earlier owner tokens left, which would count again if one of them were set again. */
  async removeOutdated(): Promise<void> {
    const { store } = this.deps;
    for (const issuer of await store.issuers()) {
      if (issuer !== (await this.issuer.fingerprint())) await store.removeIssuer(issuer);
    }
  }

  /** Disconnects every device, because the owner token has changed. */
  retire(): void {
    this.retired = true;
    for (const principal of this.principals.values()) {
      principal.end("The owner token was changed, which signs every device out. Pair this one again with: pier pair");
    }
    // The rows no longer count, and the next start removes any that stay.
    this.issuer
      .fingerprint()
      .then((issuer) => this.deps.store.removeIssuer(issuer))
      .catch(() => {});
  }

  private principalOf(device: Device): Principal {
    return new Principal({ owner: { issuer: this.issuer, device: inUse(this.deps, device) } });
  }
}

/** Makes a pairing link's code, and stores its hash. */
export async function addPairing(
  { store, clock }: Deps,
  pairing: Pick<Pairing, "issuer" | "madeBy">,
  lastsMs: number,
): Promise<{ code: string; expiresAt: number }> {
  const code = randomBytes(16).toString("base64url");
  const expiresAt = clock.now() + lastsMs;
  await store.addPairing({ ...pairing, hash: hashOf(code), expiresAt }, clock.now()).catch(storageFailed);
  return { code, expiresAt };
}

export function newDevice(name: string | undefined, now: number): Device {
  return { id: randomBytes(6).toString("hex"), name: tidyLabel(name ?? "") || "A device", createdAt: now, usedAt: now };
}

export function inUse({ store, clock }: Deps, { id, usedAt }: Device): DeviceInUse {
  let writtenAt = usedAt;
  const used = (): void => {
    if (clock.now() - writtenAt < USE_PRECISION_MS) return;
    writtenAt = clock.now();
    // A full disk must not keep a device out.
    store.markDeviceUsed(id, writtenAt).catch(() => {});
  };
  return { id, used };
}
