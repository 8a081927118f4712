/** Accounts: managing the people on a server, sharing sessions with them, and what they have spent and done. */

import type { Params, Result } from "../protocol/commands.ts";
import type { GuestRole, UserName } from "../protocol/people.ts";
import type { Share, User } from "../protocol/team.ts";
import type { Address } from "./address.ts";
import { linkFor } from "./devices.ts";
import { request } from "./http.ts";
import { newKey, type Requests } from "./requests.ts";
import type { CommandOptions } from "./session-commands.ts";

export class Team {
  readonly #requests: Requests;
  readonly #address: Address;

  /** @internal */
  constructor(requests: Requests, address: Address) {
    this.#requests = requests;
    this.#address = address;
  }

  /** For an admin: everybody's rights and spending, and the domains that are listed for single sign-on. */
  users(): Promise<Result<"users">> {
    return this.#requests.send("users", {});
  }

  async add(user: Params<"addUser">): Promise<User> {
    return (await this.#requests.send("addUser", keyed(user))).user;
  }

  /** What is left out stays as it is. */
  async change(user: string, changes: Omit<Params<"changeUser">, "user">): Promise<User> {
    return (await this.#requests.send("changeUser", { ...keyed(changes), user })).user;
  }

  /** Ends the person's access. Their sessions pass to the admins. */
  async remove(user: string, options: CommandOptions = {}): Promise<void> {
    await this.#requests.send("removeUser", { ...keyed(options), user });
  }

  /** Makes a link with which the person signs in once, and ends their earlier ones. */
  async invite(user: string): Promise<{ url: string; expiresAt: number }> {
    const offer = await this.#requests.send("inviteUser", { user });
    const invited = new URLSearchParams({ invited: offer.name });
    return { url: `${linkFor(offer, this.#address)}&${invited}`, expiresAt: offer.expiresAt };
  }

  /** Lets anybody with a verified address in the domain sign on, as a member with these rights. */
  async listDomain(domain: string, rights: Omit<Params<"listDomain">, "domain"> = {}): Promise<void> {
    await this.#requests.send("listDomain", { ...keyed(rights), domain });
  }

  /** Those who have signed on already keep their accounts. */
  async unlistDomain(domain: string, options: CommandOptions = {}): Promise<void> {
    await this.#requests.send("unlistDomain", { ...keyed(options), domain });
  }

  /** Makes a named token, which cannot be read again later. End it with `devices.signOut`. */
  createToken(options: Params<"createToken"> = {}): Promise<Result<"createToken">> {
    return this.#requests.send("createToken", keyed(options));
  }

  /** Those with whom a session can be shared. */
  async people(): Promise<UserName[]> {
    return (await this.#requests.send("people", {})).people;
  }

  /** `user` is a person's id, or "team". A null `role` ends the share. */
  async share(session: string, user: string, role: GuestRole | null, options: CommandOptions = {}): Promise<void> {
    await this.#requests.send("shareWith", { ...keyed(options), session, user, role });
  }

  async shares(session: string): Promise<Share[]> {
    return (await this.#requests.send("shares", { session })).shares;
  }

  /** @param month As 2026-12. Default: this month. */
  usage(month?: string): Promise<Result<"usage">> {
    return this.#requests.send("usage", { month });
  }

  /** The same as a CSV file. Read the response with `text()`, `blob()` or `body`. */
  usageCsv(month?: string): Promise<Response> {
    return request(this.#address, `api/usage.csv${month === undefined ? "" : `?${new URLSearchParams({ month })}`}`);
  }

  /** One page of the audit log, the newest first. */
  audit(options: Params<"audit"> = {}): Promise<Result<"audit">> {
    return this.#requests.send("audit", options);
  }
}

function keyed<Options extends CommandOptions>(options: Options): Options {
  return { ...options, key: options.key ?? newKey() };
}
