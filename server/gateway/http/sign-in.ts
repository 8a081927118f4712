/** The route at which a device trades the code of a pairing link for a token. The code is the caller's only credential. */

import type { FastifyInstance } from "fastify";
import { Paired, PairRequest } from "../../../protocol/devices.ts";
import { PierError } from "../../../protocol/errors.ts";
import { TIMING } from "../../../protocol/limits.ts";
import type { Tokens } from "../../access/tokens.ts";
import { readBodiesAsJson } from "./schemas.ts";

const BODY_BYTES = 4096;

const schema = {
  operationId: "pair",
  summary: "Trade the code of a pairing link for a device's token",
  security: [],
  body: PairRequest,
  response: { 200: Paired },
};

export async function pairRoute(app: FastifyInstance, { tokens }: { tokens: Tokens }): Promise<void> {
  readBodiesAsJson(app);
  app.post<{ Body: PairRequest }>("/api/pair", { schema, bodyLimit: BODY_BYTES }, async ({ body }, reply) => {
    const paired = await tokens.devices.redeem(body);
    if (paired) return reply.header("cache-control", "no-store").send(paired);
    const reason = `This pairing link has been used, or is more than ${TIMING.pairingMs / 60_000} minutes old.`;
    throw new PierError("unauthorized", `${reason} Make a new one with: pier pair`);
  });
}
