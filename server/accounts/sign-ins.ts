/** The ways in which a person gets a token: a link that works once, single sign-on, or a named token for a script. */

import type { Params, Result } from "../../protocol/commands.ts";
import type { Device, Paired, PairRequest } from "../../protocol/devices.ts";
import { PierError } from "../../protocol/errors.ts";
import { LIMITS, TIMING } from "../../protocol/limits.ts";
import { audit } from "../access/audit.ts";
import { assertCan } from "../access/can.ts";
import { addPairing, newDevice } from "../access/devices.ts";
import { assertNotLimited, isLimited, type Member, USER_TOKEN_PREFIX } from "../access/member.ts";
import type { Principal } from "../access/principal.ts";
import { hashOf, newToken } from "../access/secrets.ts";
import { storageFailed } from "../common/errors.ts";
import { hasExpired, type IssuedDevice, issuerFor, userOf } from "../store/devices.ts";
import type { Command } from "../store/receipts.ts";
import { noSuchUser, type StoredUser } from "../store/users.ts";
import type { Account } from "./account.ts";
import type { Deps } from "./deps.ts";
import type { Enforcer } from "./enforcer.ts";
import { toWorkspace } from "./rights.ts";

type Offer = { code: string; expiresAt: number };

export class SignIns {
  constructor(
    private readonly deps: Deps,
    private readonly enforcer: Enforcer,
  ) {}

  /** A pairing link for another device of the caller's. */
  offer(member: Member): Promise<Offer> {
    assertManagesTokens(member);
    return addPairing(this.deps, { issuer: issuerFor(member.user.id), madeBy: member.device?.id }, TIMING.pairingMs);
  }

  /** Replaces the person's earlier links, so that one that went astray can be ended. */
  async invite(principal: Principal, id: string, command: Command): Promise<Offer & { name: string }> {
    const { user } = await this.accountFor(principal, id);
    const issuer = issuerFor(id);
    await this.deps.store.removePairings(issuer).catch(storageFailed);
    const offer = await addPairing(this.deps, { issuer, madeBy: undefined }, TIMING.invitationMs);
    await audit(this.deps, command, { type: "user_invited", text: `made a sign-in link for ${user.name}` });
    return { ...offer, name: user.name };
  }

  /** Undefined if the code does not work. */
  async redeem({ code, name, key = newToken() }: PairRequest): Promise<Paired | undefined> {
    const { store, clock } = this.deps;
    // Derived, so that a device whose answer was lost gets the same token again, though only its hash is stored.
    const token = USER_TOKEN_PREFIX + hashOf(JSON.stringify([code, key]));
    const hash = hashOf(code);
    const issuer = await store.issuerOfPairing(hash);
    if (issuer !== undefined && userOf(issuer) !== undefined) {
      await store.redeemPairing({ hash, issuer }, newDevice(name, clock.now()), hashOf(token)).catch(storageFailed);
    }
    const [found] = await store.findDevices({ hash: hashOf(token) });
    const [user] = await store.users([userOf(found?.issuer ?? "") ?? ""]);
    if (!found || !user) return undefined;
    await this.auditSignIn(user, found.device, "with a link");
    return { token, device: found.device };
  }

  /** Each sign-on adds a device, so at the limit the one that was used longest ago makes room. */
  async signOn(user: StoredUser, name: string | undefined): Promise<Paired> {
    const { store, clock } = this.deps;
    const issuer = issuerFor(user.id);
    const devices = await store.devices(issuer);
    const [oldest] = devices.filter(({ token }) => !token).sort((a, b) => a.usedAt - b.usedAt);
    if (oldest && devices.length >= LIMITS.devices) {
      await store.removeDevice(oldest.id).catch(storageFailed);
      this.enforcer.announce();
    }
    const [token, device] = [USER_TOKEN_PREFIX + newToken(), newDevice(name, clock.now())];
    await store.addDevice({ hash: hashOf(token), issuer }, device, undefined).catch(storageFailed);
    await this.auditSignIn(user, device, "by single sign-on");
    return { token, device };
  }

  /** A repeated command makes no second token. Only the first one's hash was stored, so another takes its place. */
  async createToken(
    principal: Principal,
    params: Params<"createToken">,
    command: Command,
  ): Promise<Result<"createToken">> {
    const { store, clock, sessions } = this.deps;
    const { user, directories } = await this.accountFor(principal, params.user);
    const token = USER_TOKEN_PREFIX + newToken();
    const id = await sessions.receipts.once("", command, async (receiptFor) => {
      const workspace = params.workspace === undefined ? null : await toWorkspace(params.workspace, directories);
      const expiresAt = params.expiresInMs ? clock.now() + params.expiresInMs : null;
      const device = { ...newDevice(params.name?.trim() || "A script", clock.now()), token: { expiresAt, workspace } };
      const issued = { hash: hashOf(token), issuer: issuerFor(user.id) };
      await store.addDevice(issued, device, receiptFor(device.id)).catch(storageFailed);
      return device.id;
    });
    await store.replaceToken(id, hashOf(token)).catch(storageFailed);
    const [found] = await store.findDevices({ ids: [id] });
    if (!found) throw new PierError("not_found", "That token has been revoked since it was made.");
    await audit(this.deps, command, {
      type: "token_made",
      text: `made the token ${found.device.name} for ${user.name}`,
    });
    return { token, device: found.device };
  }

  async list(principal: Principal, named: string | undefined): Promise<Device[]> {
    const { store, clock } = this.deps;
    const { user } = await this.accountFor(principal, named);
    return (await store.devices(issuerFor(user.id))).filter((device) => !hasExpired(device, clock.now()));
  }

  maySignOut(member: Member, { issuer, device }: IssuedDevice): boolean {
    if (device.id === member.device?.id) return true;
    return issuer === issuerFor(member.user.id) && !isLimited(member);
  }

  /** The account that is named, which takes an admin, or else the caller's own. */
  private accountFor(principal: Principal, named: string | undefined): Promise<Account> {
    const { member } = principal;
    if (member) assertManagesTokens(member);
    const id = named ?? member?.user.id;
    if (id === undefined) {
      throw new PierError("invalid_request", "A named token belongs to an account. Add one, with: pier user add NAME");
    }
    if (id !== member?.user.id) assertCan(principal, { role: "admin" }, undefined);
    return this.onTeam(id);
  }

  private async onTeam(id: string): Promise<Account> {
    const account = await this.enforcer.accountOf(id);
    if (!account.user.inTeam) throw noSuchUser(id);
    return account;
  }

  private auditSignIn({ id, name }: StoredUser, device: Device, how: string): Promise<void> {
    const deed = { type: "signed_in", text: `signed in ${how}, on ${device.name}` };
    return audit(this.deps, { key: device.id, by: { name, user: id } }, deed);
  }
}

function assertManagesTokens(member: Member): void {
  if (!member.user.inTeam)
    throw new PierError("invalid_request", "You were signed in by another app, so Pier has no tokens of yours.");
  assertNotLimited(member);
}
