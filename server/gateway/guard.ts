/** Lets a request through to a route only with a token that allows it. */

import type { IncomingHttpHeaders } from "node:http";
import rateLimit from "@fastify/rate-limit";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { PierError } from "../../protocol/errors.ts";
import { tokenFromSubprotocols } from "../../protocol/handshake.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Role } from "../../protocol/people.ts";
import type { Keyring } from "../access/keyring.ts";
import { type Authenticate, Pass } from "../access/pass.ts";
import type { Clock } from "../session/environment.ts";
import { Quota } from "./quota.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The least role that may use the route. A guest must also be a guest of the session in its `:id`. */
    role?: Role;
  }
  interface FastifyRequest {
    pass: Pass;
    /** Stops counting it as unanswered. A stream counts as a connection instead. */
    endQuota(): void;
  }
}

/**
 * A token this long is not found by guessing, so it is checked even for an address that has had its tries. Otherwise
 * one stranger could lock out everyone who shares a proxy with them.
 */
const UNGUESSABLE_LENGTH = 32;

const REMEMBERED_QUOTAS = 10_000;

export async function guard(
  app: FastifyInstance,
  keyring: Keyring,
  askHost: Authenticate | undefined,
  clock: Clock,
): Promise<void> {
  await app.register(rateLimit, { global: false });
  const tries = app.createRateLimit({ max: LIMITS.wrongTokens, timeWindow: "1 minute" });

  async function spendTry(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const count = await tries(request);
    if (count.isAllowed || !count.isExceeded) return;
    reply.header("retry-after", count.ttlInSeconds);
    const message = `Too many wrong tokens have come from this address. Try again in ${count.ttlInSeconds} seconds.`;
    throw new PierError("rate_limited", message);
  }

  async function authenticate(request: FastifyRequest, reply: FastifyReply): Promise<Pass> {
    const token = tokenIn(request.headers);
    const grant = await askHost?.(request, token);
    if (grant) return Pass.granted(grant);
    if (token === undefined) throw unauthorized("No token was given");
    const guessable = token.length < UNGUESSABLE_LENGTH;
    if (guessable) await spendTry(request, reply);

    const pass = await keyring.authenticate(token);
    if (pass && guessable) await tries(request, { refund: true });
    if (pass) return pass;
    if (!guessable) await spendTry(request, reply);
    throw unauthorized("The token is wrong, or has expired or been revoked");
  }

  /** All the requests of one token count as one connection. A host's user may have a cookie instead. */
  const quotas = new Map<string, Quota>();
  function quotaOf(request: FastifyRequest): Quota {
    const key = tokenIn(request.headers) ?? request.headers.cookie ?? request.ip;
    if (quotas.size >= REMEMBERED_QUOTAS && !quotas.has(key)) quotas.clear();
    const quota = quotas.get(key) ?? new Quota(clock);
    quotas.set(key, quota);
    return quota;
  }

  app.decorateRequest("endQuota");
  app.decorateRequest("pass");
  app.addHook("onRequest", async (request, reply) => {
    const pass = await authenticate(request, reply);
    pass.check(request.routeOptions.config.role ?? "owner", (request.params as { id?: string }).id);
    request.pass = pass;
    // A socket has limits of its own, and is told when its pass ends.
    if (request.ws) return;

    const quota = quotaOf(request);
    const ticket = Symbol();
    quota.begin(ticket, Math.min(Number(request.headers["content-length"]) || 0, LIMITS.frameBytes), false);
    request.endQuota = () => quota.end(ticket);
    // An answer can take long to send.
    const release = pass.hold(() => reply.raw.destroy());
    reply.raw.once("close", () => {
      release();
      request.endQuota();
    });
  });
}

function tokenIn(headers: IncomingHttpHeaders): string | undefined {
  const bearer = /^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1];
  return bearer ?? tokenFromSubprotocols(headers["sec-websocket-protocol"] ?? "");
}

function unauthorized(reason: string): PierError {
  return new PierError("unauthorized", `${reason}. Use the link that the server printed, or ask its owner for one.`);
}
