/** The body that every HTTP error has, and the HTTP status of each error code. */

import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import Type from "typebox";
import { type ErrorCode, PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { forClient } from "../../common/errors.ts";

export const ErrorBody = Type.Object(
  { error: Type.Object({ code: Type.String(), message: Type.String() }) },
  { description: "A refusal. Programs go by its code, and its message tells a person what to do." },
);

const STATUS: Partial<Record<ErrorCode, number>> = {
  unauthorized: 401,
  bad_signature: 401,
  stale_timestamp: 401,
  forbidden: 403,
  forbidden_host: 403,
  forbidden_origin: 403,
  not_found: 404,
  already_answered: 409,
  busy: 409,
  held: 409,
  key_conflict: 409,
  queue_full: 409,
  spending_cap: 409,
  too_large: 413,
  upgrade_required: 426,
  rate_limited: 429,
  too_many_requests: 429,
  internal: 500,
  bad_configuration: 500,
  shutting_down: 503,
  unavailable: 503,
  too_many_connections: 503,
  storage_failed: 507,
};

export function answerError(thrown: FastifyError | PierError, request: FastifyRequest, reply: FastifyReply): void {
  const { code, message } = toPierError(thrown) ?? forClient(thrown, request.log);
  if (code === "unauthorized") reply.header("www-authenticate", "Bearer");
  reply
    .code(STATUS[code] ?? 400)
    .type("application/json")
    .send({ error: { code, message } });
}

function toPierError(thrown: FastifyError | PierError): PierError | undefined {
  if (thrown instanceof PierError) return thrown;
  if (thrown.statusCode === 413) return new PierError("too_large", `A body can have ${LIMITS.frameBytes} bytes.`);
  // From Fastify, or from a host's `authenticate`.
  const code = ({ 401: "unauthorized", 403: "forbidden", 429: "rate_limited" } as const)[thrown.statusCode ?? 0];
  return thrown.statusCode && thrown.statusCode < 500
    ? new PierError(code ?? "invalid_request", thrown.message)
    : undefined;
}
