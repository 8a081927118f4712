/**
 * Finds the account of somebody whom the provider has identified.
 *
 * An address is used once, to match a new subject with an admin's list, and only if the provider has verified it. From
 * then on the subject alone counts, since addresses are changed, and given to other people.
 */

import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { nameKey } from "../../protocol/text.ts";
import { audit } from "../access/audit.ts";
import { tidyLabel } from "../access/principal.ts";
import { storageFailed } from "../common/errors.ts";
import type { StoredUser, UserChange } from "../store/users.ts";
import type { Deps } from "./deps.ts";
import { newUser } from "./records.ts";
import { describeRights, isUsableName, NO_RIGHTS, readEmail } from "./rights.ts";

export interface Identity {
  /** Stands for the issuer and its id of the person. */
  subject: string;
  email: string;
  isVerified: boolean;
  name: string;
}

const ASK = "Ask an admin for a sign-in link.";

/** Leaves room for a number that tells two people of one name apart. */
const NAME_LENGTH = LIMITS.displayNameLength - 5;

export async function recognise(deps: Deps, identity: Identity): Promise<StoredUser> {
  try {
    return await findOrAdd(deps, identity);
  } catch (error) {
    // Two tabs may sign on at once.
    const rival = await deps.store.userBy("subject", identity.subject);
    if (rival && !rival.removed) return rival;
    if (!(error instanceof PierError)) return storageFailed(error);
    // Anybody with an account at the provider can get this far, so each gets one line a day at most.
    const key = `${identity.subject} ${new Date(deps.clock.now()).toDateString()}`;
    const name = readEmail(identity.email)?.email.slice(0, LIMITS.nameLength) ?? "Somebody";
    await audit(deps, { key, by: { name } }, { type: "sign_in_refused", text: `was refused: ${error.message}` });
    throw error;
  }
}

async function findOrAdd(deps: Deps, identity: Identity): Promise<StoredUser> {
  const { store, clock } = deps;
  const { subject } = identity;
  const known = await store.userBy("subject", subject);
  if (known && !known.removed) return known;

  const address = identity.isVerified ? readEmail(identity.email) : undefined;
  if (!address) throw new PierError("forbidden", `The provider has not verified your address. ${ASK}`);
  const listed = await store.userBy("email", address.email);
  if (listed && !listed.removed) {
    const bind = (user: StoredUser): UserChange => {
      if (user.subject === null && user.email === address.email) return { user: { ...user, subject } };
      throw new PierError("forbidden", `Another account at the provider has signed on with this address. ${ASK}`);
    };
    await store.changeUser(listed.id, bind, undefined);
    return listed;
  }

  // A person who was removed stays out, though their domain is listed.
  const wasRemoved = known !== undefined || listed !== undefined;
  const found = wasRemoved ? undefined : (await store.domains()).find(({ domain }) => domain === address.domain);
  if (!found)
    throw new PierError("forbidden", `${address.email} is not on this server's list. Ask an admin to add you.`);
  const { domain, ...given } = found;
  const rights = { ...NO_RIGHTS, ...given };
  const name = await freeName(deps, identity.name, address.email);
  const user = { ...newUser(name, rights, clock.now()), email: address.email, subject };
  await store.addUser(user, undefined);
  const text = `joined from ${domain}, as ${describeRights(rights)}`;
  await audit(deps, { by: { name, user: user.id } }, { type: "user_added", text });
  return user;
}

async function freeName({ store }: Deps, fromProvider: string, email: string): Promise<string> {
  const taken = new Set((await store.team()).map(({ name }) => nameKey(name)));
  const wanted = [...(tidyLabel(fromProvider) || email.replace(/@.*/, ""))].slice(0, NAME_LENGTH).join("");
  let name = wanted;
  for (let number = 2; !isUsableName(name) || taken.has(nameKey(name)); number++) name = `${wanted} ${number}`;
  return name;
}
