/** Accounts: the people on a server, their rights, what they share, what they spend and what they did. */

import Type, { type Static } from "typebox";
import { command, key, Nothing, Path } from "./command.ts";
import { Device, PairingOffer } from "./devices.ts";
import { Usage } from "./items.ts";
import { LIMITS } from "./limits.ts";
import { GuestRole, UserName } from "./people.ts";
import { DisplayName, Id, Nullable, STRICT, Time } from "./scalars.ts";

/** Stands for everybody who has an account, where a session is shared. */
export const TEAM = "team";

export const Rights = Type.Object(
  {
    /** May do everything that the owner token may. */
    admin: Type.Boolean(),
    /** May run sessions outside a sandbox, and so has the shell of the server's user. */
    trusted: Type.Boolean(),
    workspaces: Type.Array(Path, { maxItems: LIMITS.userWorkspaces }),
    /** Each is "provider/id" or "provider/*". Null allows every model. */
    models: Nullable(Type.Array(Type.String({ maxLength: 500 }), { maxItems: LIMITS.userModels })),
    /** In US dollars, for each calendar month in UTC. */
    budget: Nullable(Type.Number({ minimum: 0 })),
  },
  STRICT,
);
export type Rights = Static<typeof Rights>;

const Email = Type.String({ maxLength: 254 });

export const User = Type.Object({
  id: Id,
  name: Type.String(),
  /** The address by which single sign-on first recognises the person. */
  email: Nullable(Email),
  ...Rights.properties,
  createdAt: Time,
});
export type User = Static<typeof User>;

/** `spent` is this month's cost. `usedAt` is the last use of any device or token, or null if the person has none. */
export const ListedUser = Type.Object({ ...User.properties, spent: Type.Number(), usedAt: Nullable(Time) });
export type ListedUser = Static<typeof ListedUser>;

const { admin: _admin, trusted: _trusted, ...MEMBERS_RIGHTS } = Rights.properties;

/** Whoever signs on with a verified address in the domain becomes a member with these rights. */
export const ListedDomain = Type.Object({ domain: Type.String(), ...MEMBERS_RIGHTS });
export type ListedDomain = Static<typeof ListedDomain>;

/** `user` is a person's id, or `TEAM`. */
export const Share = Type.Object({ user: Id, name: Type.String(), role: GuestRole });
export type Share = Static<typeof Share>;

/** What one person's sessions spent on one model in one day. `user` is null for the owner token. */
export const UsageRow = Type.Object({
  day: Type.String({ description: "In UTC, as 2026-12-31." }),
  user: Nullable(Id),
  name: Type.String(),
  model: Type.String(),
  ...Usage.properties,
});
export type UsageRow = Static<typeof UsageRow>;

export const AuditEvent = Type.Object({
  id: Id,
  time: Time,
  type: Type.String(),
  /** The name of whoever did it, and the id of their account. */
  by: Type.String(),
  user: Nullable(Id),
  /** Completes a sentence that starts with `by`. */
  text: Type.String(),
  session: Nullable(Id),
});
export type AuditEvent = Static<typeof AuditEvent>;

export const Month = Type.String({ pattern: "^\\d{4}-(0[1-9]|1[0-2])$", description: "In UTC, as 2026-12." });

const DETAILS = { email: Type.Optional(Nullable(Email)), ...Type.Partial(Rights).properties };

export const ACCOUNTS = {
  /** `signOn` is the issuer of single sign-on, if the server has one. */
  users: command(
    {},
    Type.Object({ users: Type.Array(ListedUser), domains: Type.Array(ListedDomain), signOn: Nullable(Type.String()) }),
  ),
  addUser: command({ key, name: DisplayName, ...DETAILS }, Type.Object({ user: User })),
  /** What is left out stays as it is. */
  changeUser: command({ key, user: Id, name: Type.Optional(DisplayName), ...DETAILS }, Type.Object({ user: User })),
  removeUser: command({ key, user: Id }, Nothing),
  /** Makes the code of a link with which the person signs in once. */
  inviteUser: command({ user: Id }, Type.Object({ ...PairingOffer.properties, name: Type.String() })),
  listDomain: command(
    { key, domain: Type.String({ maxLength: 254 }), ...Type.Partial(Type.Object(MEMBERS_RIGHTS)).properties },
    Nothing,
  ),
  unlistDomain: command({ key, domain: Type.String({ maxLength: 254 }) }, Nothing),
  /** Only an admin may name another `user`. */
  createToken: command(
    {
      key,
      user: Type.Optional(Id),
      name: Type.Optional(DisplayName),
      expiresInMs: Type.Optional(Type.Integer({ minimum: 1, maximum: 1e13 })),
      workspace: Type.Optional(Path),
    },
    Type.Object({ token: Type.String(), device: Device }),
  ),
  /** Those with whom a session can be shared. */
  people: command({}, Type.Object({ people: Type.Array(UserName) })),
  /** A null `role` ends the share. */
  shareWith: command({ session: Id, key, user: Id, role: Nullable(GuestRole) }, Nothing),
  shares: command({ session: Id }, Type.Object({ shares: Type.Array(Share) })),
  /** An admin gets everybody's rows, and a member their own. `budget` is the caller's. */
  usage: command(
    { month: Type.Optional(Month) },
    Type.Object({ month: Month, rows: Type.Array(UsageRow), budget: Nullable(Type.Number()) }),
  ),
  /** The newest first. */
  audit: command(
    { cursor: Type.Optional(Type.String({ maxLength: 1000 })) },
    Type.Object({ events: Type.Array(AuditEvent), next: Nullable(Type.String()) }),
  ),
};

/** A random secret that the browser makes before it leaves for the provider, and gives again when it is back. */
const verifier = Type.String({ pattern: "^[\\w.~-]{43,128}$" });

/** The bodies of `POST /api/sign-on/start` and `/finish`. `query` is what the provider added to the app's address. */
export const SignOnStart = Type.Object({ verifier }, STRICT);
export const SignOnFinish = Type.Object(
  { verifier, query: Type.String({ maxLength: 8192 }), name: Type.Optional(DisplayName) },
  STRICT,
);
export type SignOnFinish = Static<typeof SignOnFinish>;

/** A pattern is "provider/id" or "provider/*". */
export function matchesModel(pattern: string, { provider, id }: { provider: string; id: string }): boolean {
  return [`${provider}/${id}`, `${provider}/*`].some((name) => name.toLowerCase() === pattern.toLowerCase());
}
