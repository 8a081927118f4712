/** Who may do what, who did something, and who is watching. */

import Type, { type Static } from "typebox";
import { Count, Id, Nullable, Time } from "./scalars.ts";

/** Each role may do everything that the roles before it may. */
export const ROLES = ["viewer", "driver", "owner"] as const;
export const Role = Type.Enum(ROLES);
export type Role = Static<typeof Role>;

export const GuestRole = Type.Enum(["viewer", "driver"]);
export type GuestRole = Static<typeof GuestRole>;

/** What a token allows. A guest's token is limited to one `session`. */
export const Access = Type.Object({ role: Role, session: Nullable(Id), expiresAt: Nullable(Time) });
export type Access = Static<typeof Access>;

/** People choose their own `name`. The `role` and a guest's `link` come from the token. */
export const Actor = Type.Object({ name: Type.String(), role: Role, link: Type.Optional(Id) });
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
