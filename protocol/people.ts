/** Who may do what, who did something, and who is watching. */

import Type, { type Static } from "typebox";
import { Count, Id, Nullable, Time } from "./scalars.ts";

/** Each role may do everything that the roles before it may. */
export const ROLES = ["viewer", "driver", "owner"] as const;
export const Role = Type.Enum(ROLES);
export type Role = Static<typeof Role>;

export const GuestRole = Type.Enum(["viewer", "driver"]);
export type GuestRole = Static<typeof GuestRole>;

export const UserName = Type.Object({ id: Id, name: Type.String() });
export type UserName = Static<typeof UserName>;

/**
 * What a token allows. A guest's token is limited to one `session`. The token of an account has a `user`, and the role
 * "owner", which is that person's role in their own sessions.
 */
export const Access = Type.Object({
  role: Role,
  session: Nullable(Id),
  expiresAt: Nullable(Time),
  user: Type.Optional(
    Type.Object({
      ...UserName.properties,
      admin: Type.Boolean(),
      trusted: Type.Boolean(),
      /** False for a user of a program that embeds Pier, who knows nobody else on the server. */
      inTeam: Type.Boolean(),
      /** The one workspace to which a named token is limited. */
      workspace: Type.Optional(Type.String()),
    }),
  ),
});
export type Access = Static<typeof Access>;

/** The `role`, a guest's `link` and an account's `user` come from the token. Without an account, people choose a `name`. */
export const Actor = Type.Object({
  name: Type.String(),
  role: Role,
  link: Type.Optional(Id),
  user: Type.Optional(Id),
});
export type Actor = Static<typeof Actor>;

/** One client that has a session attached. */
export const Person = Type.Object({ id: Id, name: Type.String(), role: Role });
export type Person = Static<typeof Person>;

/** `people` and `typing` hold only the first few people, so that presence stays small however many are watching. */
export const Presence = Type.Object({ count: Count, people: Type.Array(Person), typing: Type.Array(Person) });
export type Presence = Static<typeof Presence>;

/** Lets a guest into one session. The link's token is shown once, and only its hash is stored. */
export const Link = Type.Object({
  id: Id,
  session: Id,
  role: GuestRole,
  label: Nullable(Type.String()),
  createdAt: Time,
  expiresAt: Nullable(Time),
});
export type Link = Static<typeof Link>;
