/** Pairing, which gives one of the owner's devices a token of its own. */

import Type, { type Static } from "typebox";
import { command, Nothing } from "./command.ts";
import { DisplayName, Id, Nullable, STRICT, Time } from "./scalars.ts";

export const Device = Type.Object({ id: Id, name: Type.String(), createdAt: Time, usedAt: Time });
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

export const PAIRING = {
  /** `base` is the server's public URL, if it knows one. `networkBase` is its URL on the local network, if it listens there. */
  pair: command(
    {},
    Type.Object({
      code: Type.String(),
      expiresAt: Time,
      base: Nullable(Type.String()),
      networkBase: Nullable(Type.String()),
    }),
  ),
  /** `current` is the caller's own device, if the caller is one. */
  devices: command({}, Type.Object({ devices: Type.Array(Device), current: Nullable(Id) })),
  /** With no `device`, the caller's own. A device that is gone already is no error, so a repeat is harmless. */
  signOutDevice: command({ device: Type.Optional(Id) }, Nothing),
};
