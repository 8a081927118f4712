/** The route that gives the result of a prompt, and waits for it. */

import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply } from "fastify";
import Type, { type Static } from "typebox";
import { PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { PromptResult } from "../../../protocol/result.ts";
import { Id, STRICT } from "../../../protocol/scalars.ts";
import { type Caller, callerFor, type Services } from "../../commands/caller.ts";
import { call } from "../../commands/dispatch.ts";
import { TABLE } from "../../commands/table/index.ts";
import type { ResultReport } from "../../session/index.ts";
import type { OpenConnections } from "../open-connections.ts";
import { resultJson } from "./result-json.ts";
import { InSession, route } from "./schemas.ts";

/** A long wait is made of several commands, so that no node goes on waiting for long after the caller has left. */
const WAIT_STEP_MS = 5000;

const Query = Type.Object(
  {
    prompt: Type.Optional(Type.String({ ...Id, description: "By default, the prompt that was sent last." })),
    wait: Type.Optional(
      Type.Number({
        minimum: 0,
        maximum: LIMITS.resultWaitSeconds,
        description: "For how many seconds to hold the answer back while the status is running.",
      }),
    ),
  },
  STRICT,
);
type Query = Static<typeof Query>;

export function resultRoute(app: FastifyInstance, services: Services, connections: OpenConnections): void {
  app.get<{ Params: { id: string }; Querystring: Query }>(
    "/api/sessions/:id/result",
    route(TABLE.result, "readResult", "Read the result of a prompt, by default the last one", {
      params: InSession,
      querystring: Query,
      response: { 200: PromptResult },
    }),
    async (request, reply) => {
      const caller = callerFor(services, request.pierPrincipal);
      const { id: session } = request.params;
      const { prompt, wait = 0 } = request.query;
      const deadline = services.clock.now() + wait * 1000;
      let report = await call(caller, "result", { session, prompt, waitMs: 0 });
      if (report.status === "running" && wait > 0) {
        const pinned = { session, prompt: report.prompt };
        report = await asConnection(reply, connections, (ended) => waitForResult(caller, pinned, deadline, ended));
      }
      const json = await resultJson(caller, session, report);
      reply.type("application/json; charset=utf-8").header("cache-control", "no-store");
      return reply.send(Readable.from(json, { objectMode: false }));
    },
  );
}

async function waitForResult(
  caller: Caller,
  target: { session: string; prompt: string },
  deadline: number,
  ended: AbortSignal,
): Promise<ResultReport> {
  const { clock } = caller.services;
  while (true) {
    const waitMs = Math.ceil(Math.min(deadline - clock.now(), WAIT_STEP_MS));
    const report = await call(caller, "result", { ...target, waitMs });
    if (report.status !== "running" || clock.now() >= deadline || ended.aborted) return report;
  }
}

/**
 * Counts a request that waits as a connection, as a stream is counted. It then leaves room for the token's other
 * requests, such as an answer to a dialog, and it ends when the server closes.
 */
async function asConnection<Value>(
  reply: FastifyReply,
  connections: OpenConnections,
  wait: (ended: AbortSignal) => Promise<Value>,
): Promise<Value> {
  connections.checkCapacity();
  const ended = new AbortController();
  const failure = Promise.withResolvers<never>();
  const connection = { fail: failure.reject };
  const hungUp = (): void => failure.reject(new PierError("closed", "The caller has hung up."));
  connections.add(connection);
  reply.request.endRateLimit();
  if (reply.raw.destroyed) hungUp();
  else reply.raw.once("close", hungUp);
  try {
    return await Promise.race([wait(ended.signal), failure.promise]);
  } finally {
    ended.abort();
    connections.remove(connection);
  }
}
