/** Pairing, which gives a device a token of its own. */

import Type, { type Static } from "typebox";
import { command, Nothing } from "./command.ts";
import { DisplayName, Id, Nullable, STRICT, Time } from "./scalars.ts";

export const Device = Type.Object({
  id: Id,
  name: Type.String(),
  createdAt: Time,
  usedAt: Time,
  /** Present for a named token, which a person has made for a script. */
  token: Type.Optional(Type.Object({ expiresAt: Nullable(Time), workspace: Nullable(Type.String()) })),
});
export type Device = Static<typeof Device>;

/** The body of `POST /api/pair`. */
export const PairRequest = Type.Object(
  {
    code: Type.String({ maxLength: 200, description: "What follows #pair= in the link." }),
    name: Type.Optional(DisplayName),
    key: Type.Optional(
      Type.String({
        minLength: 32,
        maxLength: 200,
        description: "A random secret. A request that is sent again with the same code and key gets the same token.",
      }),
    ),
  },
  STRICT,
);
export type PairRequest = Static<typeof PairRequest>;

export const Paired = Type.Object({ token: Type.String(), device: Device });
export type Paired = Static<typeof Paired>;

/** `base` is the server's public URL, if it knows one. `networkBase` is its URL on the local network, if it listens there. */
export const PairingOffer = Type.Object({
  code: Type.String(),
  expiresAt: Time,
  base: Nullable(Type.String()),
  networkBase: Nullable(Type.String()),
});
export type PairingOffer = Static<typeof PairingOffer>;

export const PAIRING = {
  pair: command({}, PairingOffer),
  /** `current` is the caller's own device, if the caller is one. Only an admin may name another `user`. */
  devices: command({ user: Type.Optional(Id) }, Type.Object({ devices: Type.Array(Device), current: Nullable(Id) })),
  /** With no `device`, the caller's own. A device that is gone already is no error, so a repeat is harmless. */
  signOutDevice: command({ device: Type.Optional(Id) }, Nothing),
};
