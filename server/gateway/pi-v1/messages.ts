/** The messages of pi's protocol version 1. pi's client disconnects on any field or code that it does not know. */

import Type, { type Static, type TObject, type TProperties } from "typebox";
import { Value } from "typebox/value";
import { type ErrorCode, PierError } from "../../../protocol/errors.ts";
import { Count, STRICT } from "../../../protocol/scalars.ts";
import { ThinkingLevel } from "../../../protocol/snapshot.ts";

export const PI_VERSION = 1;

const Id = Type.String({ minLength: 1 });
const ModelRef = Type.Object({ provider: Id, id: Id }, STRICT);

function command<Name extends string, Fields extends TProperties>(
  name: Name,
  fields: Fields,
): TObject<Fields & { command: Type.TLiteral<Name> }> {
  return Type.Object({ ...fields, command: Type.Literal(name) }, STRICT);
}

const Command = Type.Union([
  command("list", {}),
  command("create", {
    cwd: Type.Optional(Id),
    name: Type.Optional(Type.String()),
    model: Type.Optional(ModelRef),
    thinkingLevel: Type.Optional(ThinkingLevel),
  }),
  command("attach", { sessionId: Id }),
  command("detach", { sessionId: Id }),
  command("prompt", { sessionId: Id, text: Type.String() }),
  command("steer", { sessionId: Id, text: Type.String() }),
  command("abort", { sessionId: Id }),
  command("set_model", { sessionId: Id, model: ModelRef }),
  command("set_thinking", { sessionId: Id, thinkingLevel: ThinkingLevel }),
]);
export type Command = Static<typeof Command>;

const PiMessage = Type.Union([
  Type.Object({ type: Type.Literal("hello"), version: Count }, STRICT),
  Type.Object({ type: Type.Literal("request"), id: Id, request: Command }, STRICT),
]);

export function readMessage(value: unknown): Static<typeof PiMessage> {
  if (Value.Check(PiMessage, value)) return value;
  throw new PierError("malformed_frame", "The frame is not a message of pi's protocol version 1.");
}

const CODES: Partial<Record<ErrorCode, string>> = {
  unsupported_version: "version",
  busy: "busy",
  queue_full: "busy",
  rate_limited: "busy",
  too_many_requests: "busy",
  shutting_down: "busy",
  not_found: "not_found",
  storage_failed: "internal_error",
  bad_configuration: "internal_error",
  internal: "internal_error",
};

export function toPiError({ code, message }: PierError): object {
  return { code: CODES[code] ?? "invalid_request", message };
}
