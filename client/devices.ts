/** Pairing: a person makes a link that works once, and the device that opens it gets a token of its own. */

import type { Result } from "../protocol/commands.ts";
import type { Paired, PairingOffer } from "../protocol/devices.ts";
import { PierError } from "../protocol/errors.ts";
import { isLoopback } from "../protocol/reach.ts";
import { type Address, splitAddress } from "./address.ts";
import { request } from "./http.ts";
import type { Requests } from "./requests.ts";

export interface PairOptions {
  /** The pairing link. */
  url: string;
  /** What the list of devices calls this one. */
  name?: string | undefined;
  /** A random secret of 32 characters or more. With the same key, a call whose answer was lost can be made again. */
  key?: string | undefined;
}

/** Uses a pairing link up, and resolves with the token to `connect` with from now on. */
export async function pair({ url, name, key }: PairOptions): Promise<Paired> {
  const { base } = splitAddress(url);
  const code = new URLSearchParams(url.trim().split("#")[1]).get("pair");
  if (!code) throw new PierError("invalid_request", "That is not a pairing link. Make one with: pier pair");
  const init = { method: "POST", body: JSON.stringify({ code, name, key }) };
  return (await request({ base }, "api/pair", init)).json();
}

/** @internal */
export function linkFor({ code, base, networkBase }: PairingOffer, { base: own }: Address): string {
  const reachable = base ?? (networkBase && isLoopback(own) ? networkBase : own);
  return `${reachable}/#pair=${code}`;
}

export class Devices {
  readonly #requests: Requests;
  readonly #address: Address;

  /** @internal */
  constructor(requests: Requests, address: Address) {
    this.#requests = requests;
    this.#address = address;
  }

  /** Makes a pairing link. */
  async offer(): Promise<{ url: string; expiresAt: number }> {
    const offer = await this.#requests.send("pair", {});
    return { url: linkFor(offer, this.#address), expiresAt: offer.expiresAt };
  }

  /** The caller's devices and named tokens or, for an admin, those of the account `user`. */
  list(user?: string): Promise<Result<"devices">> {
    return this.#requests.send("devices", { user });
  }

  /** Ends a device's token. With no id it ends this client's own, if this client is a device. */
  async signOut(device?: string): Promise<void> {
    await this.#requests.send("signOutDevice", { device });
  }
}
