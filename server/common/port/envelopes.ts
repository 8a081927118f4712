/** The three messages that carry requests across the port, in either direction: request, response and cancel. */

import Type, { type Static, type TObject, type TProperties, type TSchema } from "typebox";
import { Count, STRICT } from "../../../protocol/scalars.ts";
import { variant } from "../variant.ts";

/** The requests that one side can make, by name. */
export type RequestTable = Record<string, { params: TObject; result: TSchema }>;

export type ParamsOf<Table extends RequestTable, Name extends keyof Table> = Static<Table[Name]["params"]>;
export type ResultOf<Table extends RequestTable, Name extends keyof Table> = Static<Table[Name]["result"]>;

export function request<Fields extends TProperties, Result extends TSchema>(
  fields: Fields,
  result: Result,
): { params: TObject<Fields>; result: Result } {
  return { params: Type.Object(fields, STRICT), result };
}

/** The result of a request that returns no value. */
export const Done = Type.Void();

/** `params` is checked later, against the `RequestTable`, when the request is handled. */
export const RequestMessage = variant("request", { id: Count, name: Type.String(), params: Type.Unknown() });

/** A `PierError` has a `code`. Any other error has a `stack` instead, for the log. */
export const Failure = Type.Object({
  code: Type.Optional(Type.String()),
  message: Type.String(),
  stack: Type.Optional(Type.String()),
});
export type Failure = Static<typeof Failure>;

export const ResponseMessage = variant("response", {
  id: Count,
  result: Type.Optional(Type.Unknown()),
  failure: Type.Optional(Failure),
});

/** Asks the other side to cut a request short. The request still gets its response. */
export const CancelMessage = variant("cancel", { id: Count });

export const ENVELOPES = [RequestMessage, ResponseMessage, CancelMessage] as const;
export type Envelope = Static<(typeof ENVELOPES)[number]>;

export function isEnvelope(message: { type: string }): message is Envelope {
  return message.type === "request" || message.type === "response" || message.type === "cancel";
}
