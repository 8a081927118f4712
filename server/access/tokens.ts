/** The tokens that open the server: the owner's, those of the owner's devices, and those of guests' links. */

import { randomBytes, timingSafeEqual } from "node:crypto";
import type { Params, Result } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Link } from "../../protocol/people.ts";
import type { Cancel, Clock } from "../common/clock.ts";
import { noSuchSession, storageFailed } from "../common/errors.ts";
import type { Scope } from "../common/scope.ts";
import type { Command, Keyed, Receipts } from "../store/receipts.ts";
import type { Store } from "../store/store.ts";
import { Devices } from "./devices.ts";
import { Principal, tidyLabel } from "./principal.ts";
import { hashOf, Issuer, newToken } from "./secrets.ts";

/** A timer does not count the time that the machine sleeps, so expiry is checked against the clock this often. */
export const EXPIRY_CHECK_MS = 500;

const REVOKED = "This link was revoked. Ask the owner for a new one.";

export interface OwnerToken {
  value: string;
  /** Stores a new token and returns it. Absent if the token was given as a setting. */
  replace?: (() => string | Promise<string>) | undefined;
}

export class Tokens {
  /** Called after a revocation, so that a cluster can tell its other nodes. */
  onRevocation: (() => void) | undefined;
  devices: Devices;
  private owner: Principal;
  /** The principal of each link that has been used, by the link's id. */
  private readonly guests = new Map<string, Principal>();
  private revocations = 0;
  private cancelExpiryCheck: Cancel | undefined;

  constructor(
    private readonly deps: { store: Store; clock: Clock },
    private readonly receipts: Receipts,
    readonly ownerToken: OwnerToken,
  ) {
    this.devices = new Devices(deps, new Issuer(ownerToken.value));
    this.owner = new Principal({ owner: { issuer: this.devices.issuer } });
  }

  async authenticate(token: string): Promise<Principal | undefined> {
    const hash = hashOf(token);
    // Hashes have equal lengths, which a comparison in constant time needs.
    if (timingSafeEqual(Buffer.from(hash), Buffer.from(hashOf(this.ownerToken.value)))) return this.owner;
    const device = await this.devices.authenticate(token);
    if (device) return device;

    const { revocations } = this;
    const link = await this.deps.store.linkOf(hash);
    // This link may have been revoked during the read, when it had no principal yet for the revocation to end.
    if (revocations !== this.revocations) return this.authenticate(token);
    if (!link || this.hasExpired(link)) return undefined;

    const principal = this.guests.get(link.id) ?? new Principal({ link });
    this.guests.set(link.id, principal);
    this.watchExpiry();
    return principal;
  }

  /** A repeated command makes no second link. Only the first token's hash is stored, so the link gets another token. */
  async share(command: Command, options: Params<"share">): Promise<{ link: Link; token: string }> {
    const { store, clock } = this.deps;
    const { session, role = "viewer", expiresInMs } = options;
    const id = await this.receipts.once(session, command, async (receiptFor) => {
      const createdAt = clock.now();
      // Ids sort by age.
      const id = createdAt.toString(36) + randomBytes(4).toString("hex");
      const label = tidyLabel(options.label ?? "") || null;
      const link = { id, session, role, label, createdAt, expiresAt: expiresInMs ? createdAt + expiresInMs : null };
      if (!(await store.addLink(link, receiptFor(id), command.by.user).catch(storageFailed)))
        throw noSuchSession(session);
      return id;
    });
    const token = newToken();
    const link = await store.addToken(id, hashOf(token)).catch(storageFailed);
    if (!link) throw noSuchLink(id);
    return { link, token };
  }

  /** Here and in `revoke`, only the links to sessions that are owned in the scope count, if one is given. */
  async links({ session, cursor }: Params<"links">, ownedIn: Scope | undefined): Promise<Result<"links">> {
    const { store, clock } = this.deps;
    if (session !== undefined && !(await store.read(session))) throw noSuchSession(session);
    const links = await store.links({ session, after: cursor, now: clock.now(), ownedIn });
    return { links, next: links[LIMITS.links - 1]?.id ?? null };
  }

  async revoke(command: Keyed, id: string, ownedIn: Scope | undefined): Promise<void> {
    await this.receipts.once("", command, async (receiptFor) => {
      if (!(await this.deps.store.removeLink(id, receiptFor(""), ownedIn).catch(storageFailed))) throw noSuchLink(id);
      this.dismiss((link) => link === id, REVOKED);
      return "";
    });
  }

  async signOutDevice(device: string): Promise<void> {
    await this.devices.signOut(device);
    this.onRevocation?.();
  }

  sessionDeleted(session: string): void {
    this.dismiss((_, principal) => principal.only === session, "The session that this link opened was deleted.");
  }

  async rotate(): Promise<string> {
    const { ownerToken } = this;
    if (!ownerToken.replace) {
      throw new PierError("bad_configuration", "The token is set by PIER_TOKEN. Change it there, and restart Pier.");
    }
    this.adopt(await ownerToken.replace());
    this.onRevocation?.();
    return ownerToken.value;
  }

  /** Makes `token` the owner's, and disconnects everyone who came in with the previous one or with a device's. */
  adopt(token: string): void {
    if (token === this.ownerToken.value) return;
    const { owner, devices } = this;
    this.ownerToken.value = token;
    this.devices = new Devices(this.deps, new Issuer(token));
    this.owner = new Principal({ owner: { issuer: this.devices.issuer } });
    // Deferred, so that the answer that carries the new token is sent first.
    this.deps.clock.after(0, () => {
      owner.end("The owner token was changed. Get the new one with: pier token");
      devices.retire();
    });
  }

  /** Disconnects the guests and the devices whose access another node has ended. */
  async recheck(): Promise<void> {
    this.revocations++;
    const inUse = [...this.guests.keys()];
    const alive = new Set(await this.deps.store.survivors(inUse));
    for (const link of inUse) if (!alive.has(link)) this.endPrincipal(link, REVOKED);
    await this.devices.recheck();
  }

  close(): void {
    this.cancelExpiryCheck?.();
  }

  private dismiss(matches: (link: string, principal: Principal) => boolean, message: string): void {
    this.revocations++;
    for (const [link, principal] of this.guests) {
      if (matches(link, principal)) this.endPrincipal(link, message);
    }
    this.onRevocation?.();
  }

  private endPrincipal(link: string, message: string): void {
    this.guests.get(link)?.end(message);
    this.guests.delete(link);
  }

  private watchExpiry(): void {
    if (this.cancelExpiryCheck || ![...this.guests.values()].some(({ access }) => access.expiresAt !== null)) return;
    this.cancelExpiryCheck = this.deps.clock.after(EXPIRY_CHECK_MS, () => {
      this.cancelExpiryCheck = undefined;
      for (const [link, { access }] of this.guests) {
        if (this.hasExpired(access)) this.endPrincipal(link, "This link has expired. Ask the owner for a new one.");
      }
      this.watchExpiry();
    });
  }

  private hasExpired({ expiresAt }: { expiresAt: number | null }): boolean {
    return expiresAt !== null && expiresAt <= this.deps.clock.now();
  }
}

function noSuchLink(id: string): PierError {
  return new PierError("not_found", `There is no link ${JSON.stringify(id)}. List the links to see their ids.`);
}
