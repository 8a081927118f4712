/** Lets a request through to a route only with a token that allows it. */

import type { IncomingHttpHeaders } from "node:http";
import fastifyRateLimit from "@fastify/rate-limit";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { PierError } from "../../../protocol/errors.ts";
import { tokenFromSubprotocols } from "../../../protocol/handshake.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { assertCan, assertCanIn, type Level } from "../../access/can.ts";
import { USER_TOKEN_PREFIX } from "../../access/member.ts";
import { type Authenticate, Principal } from "../../access/principal.ts";
import type { Services } from "../../commands/caller.ts";
import { RateLimit } from "../rate-limit.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The least role that may use the route. A guest must also be a guest of the session in its `:id`. */
    role?: Level;
  }
  interface FastifyRequest {
    /** Prefixed, since Fastify refuses a name that the host's app has already taken. */
    pierPrincipal: Principal;
    /** Stops counting this request as unanswered. A stream calls this, since it counts as a connection instead. */
    endRateLimit(): void;
  }
}

/**
 * A token this long cannot be guessed, so it is checked even when its address has used up its tries. Otherwise one
 * stranger could lock out everyone behind the same proxy.
 */
const UNGUESSABLE_LENGTH = 32;

const SIGNED_OUT = "This sign-in has ended or expired, or its account was removed. Sign in again, or ask an admin.";

const REMEMBERED_LIMITS = 10_000;

export async function authenticateRoutes(
  app: FastifyInstance,
  { tokens, accounts, clock }: Services,
  askHost: Authenticate | undefined,
): Promise<void> {
  await app.register(fastifyRateLimit, { global: false });
  const tries = app.createRateLimit({ max: LIMITS.wrongTokens, timeWindow: "1 minute" });

  async function spendTry(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const count = await tries(request);
    if (count.isAllowed || !count.isExceeded) return;
    reply.header("retry-after", count.ttlInSeconds);
    const message = `Too many wrong tokens have come from this address. Try again in ${count.ttlInSeconds} seconds.`;
    throw new PierError("rate_limited", message);
  }

  async function authenticate(request: FastifyRequest, reply: FastifyReply): Promise<Principal> {
    const token = tokenIn(request.headers);
    const grant = await askHost?.(request, token);
    if (grant?.role === "member") {
      const member = await (await accounts.load()).granted(grant);
      return new Principal({ member, grant: { role: "owner", signal: grant.signal } });
    }
    if (grant) return Principal.granted(grant);
    if (token === undefined) throw unauthorized("No token was given");
    const guessable = token.length < UNGUESSABLE_LENGTH;
    if (guessable) await spendTry(request, reply);

    const isOfAccount = token.startsWith(USER_TOKEN_PREFIX);
    const member = isOfAccount ? await (await accounts.load()).authenticate(token) : undefined;
    const principal = member ? new Principal({ member }) : await tokens.authenticate(token);
    if (principal && guessable) await tries(request, { refund: true });
    if (principal) return principal;
    if (!guessable) await spendTry(request, reply);
    if (isOfAccount) throw new PierError("unauthorized", SIGNED_OUT);
    throw unauthorized("The token is wrong, or has expired or been revoked");
  }

  /**
   * All the requests of one token share one connection's limits. A host app's user may be known by a cookie instead.
   */
  const rateLimits = new Map<string, RateLimit>();
  function rateLimitOf(request: FastifyRequest): RateLimit {
    const key =
      tokenIn(request.headers) ?? request.headers.cookie ?? request.pierPrincipal.member?.user.id ?? request.ip;
    if (rateLimits.size >= REMEMBERED_LIMITS && !rateLimits.has(key)) rateLimits.clear();
    const rateLimit = rateLimits.get(key) ?? new RateLimit(clock);
    rateLimits.set(key, rateLimit);
    return rateLimit;
  }

  app.decorateRequest("endRateLimit");
  app.decorateRequest("pierPrincipal");
  app.addHook("onRequest", async (request, reply) => {
    const principal = await authenticate(request, reply);
    const { role = "admin" } = request.routeOptions.config;
    const { id } = request.params as { id?: string };
    // A deletion that is sent again names a session that is gone, so its command alone checks a member's part in it.
    if (id === undefined || request.method === "DELETE") assertCan(principal, { role }, id);
    else await assertCanIn(principal, { role }, id);
    request.pierPrincipal = principal;
    // A socket has limits of its own, and is told when its access ends.
    if (request.ws) return;
    // Its `close` event has passed, and with it the time to release what follows.
    if (reply.raw.destroyed) return reply.hijack();

    const rateLimit = rateLimitOf(request);
    const ticket = Symbol();
    rateLimit.begin(ticket, Math.min(Number(request.headers["content-length"]) || 0, LIMITS.frameBytes), false);
    request.endRateLimit = () => rateLimit.end(ticket);
    // A response can take long to send, so it is cut off if access ends meanwhile.
    const release = principal.hold(() => reply.raw.destroy());
    reply.raw.once("close", () => {
      release();
      request.endRateLimit();
    });
  });
}

function tokenIn(headers: IncomingHttpHeaders): string | undefined {
  const bearer = /^Bearer +(\S.*)$/i.exec(headers.authorization ?? "")?.[1];
  return bearer ?? tokenFromSubprotocols(headers["sec-websocket-protocol"] ?? "");
}

function unauthorized(reason: string): PierError {
  return new PierError("unauthorized", `${reason}. Use the link that the server printed, or ask its owner for one.`);
}
