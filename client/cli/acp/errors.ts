/** Turns errors into JSON-RPC errors that an editor can show. */

import { RequestError } from "@agentclientprotocol/sdk";
import { messageOf } from "../../../protocol/errors.ts";
import { type ErrorCode, PierError } from "../../index.ts";

const INVALID_PARAMS = -32602;
const INTERNAL_ERROR = -32603;
const NOT_FOUND = -32002;

/** `unauthorized` is not ACP's "authentication required", since an editor would then offer a sign-in that Pier lacks. */
const CODES: Partial<Record<ErrorCode, number>> = {
  invalid_request: INVALID_PARAMS,
  bad_directory: INVALID_PARAMS,
  unknown_model: INVALID_PARAMS,
  too_large: INVALID_PARAMS,
  not_found: NOT_FOUND,
};

/** Keeps the message of an error that `work` throws. The SDK would replace it with "Internal error". */
export async function explained<Value>(work: () => Promise<Value>): Promise<Value> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof PierError)) throw new RequestError(INTERNAL_ERROR, messageOf(error));
    throw new RequestError(CODES[error.code] ?? INTERNAL_ERROR, error.message, { code: error.code });
  }
}

export function invalid(message: string): PierError {
  return new PierError("invalid_request", message);
}
