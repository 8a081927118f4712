/** The errors of requests that the server makes of an agent. */

import { type ErrorCode, messageOf, PierError } from "../../../protocol/errors.ts";
import type { Failure } from "../../common/port/envelopes.ts";
import { AgentFailure } from "../../common/port/port.ts";

/** The error codes that an agent may pass on to a client. Other codes could make a client sign out or resend. */
const AGENT_CODES: readonly ErrorCode[] = [
  "invalid_request",
  "not_found",
  "unknown_model",
  "too_large",
  "bad_file",
  "bad_configuration",
];

export function errorFromAgent({ code, message, stack }: Failure): Error {
  const allowed = AGENT_CODES.find((candidate) => candidate === code);
  return allowed ? new PierError(allowed, message) : Object.assign(new Error(message), stack && { stack });
}

export function badMessage(cause: unknown): AgentFailure {
  return new AgentFailure(`The agent sent a message that Pier cannot use. ${messageOf(cause)}`, { cause });
}
