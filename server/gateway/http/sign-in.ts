/** The routes at which a device gets a token: for the code of a link, or by single sign-on. They need no token. */

import type { FastifyInstance, FastifyRequest, FastifySchema } from "fastify";
import Type, { type Static } from "typebox";
import { Paired, PairRequest } from "../../../protocol/devices.ts";
import { PierError } from "../../../protocol/errors.ts";
import { TIMING } from "../../../protocol/limits.ts";
import { Nullable } from "../../../protocol/scalars.ts";
import { SignOnFinish, SignOnStart } from "../../../protocol/team.ts";
import { audit } from "../../access/audit.ts";
import type { Services } from "../../commands/caller.ts";
import { readBodiesAsJson } from "./schemas.ts";

const BODY_BYTES = 4096;
const SIGN_ON_BODY_BYTES = 16_384;

const USED_UP =
  "This link has been used, or has expired. " +
  `A pairing link lasts ${TIMING.pairingMs / 60_000} minutes; make a new one with: pier pair. For a new sign-in link, ask an admin.`;

export async function signInRoutes(app: FastifyInstance, { services }: { services: Services }): Promise<void> {
  const { tokens, accounts } = services;
  readBodiesAsJson(app);
  app.addHook("onSend", async (_, reply) => void reply.header("cache-control", "no-store"));

  /** Where the provider sends the browser back to. The request's host has passed the Host check. */
  const appAddress = ({ protocol, host }: FastifyRequest): string =>
    `${services.base ?? `${protocol}://${host}${app.prefix.replace(/\/$/, "")}`}/`;

  const pair = open("pair", "Trade the code of a pairing or sign-in link for a device's token", PairRequest, Paired);
  app.post<{ Body: PairRequest }>("/api/pair", { schema: pair, bodyLimit: BODY_BYTES }, async ({ body }) => {
    const paired = await tokens.devices.redeem(body);
    if (paired) {
      const { id, name } = paired.device;
      await audit(services, { key: id, by: { name: "Owner" } }, { type: "signed_in", text: `paired ${name}` });
      return paired;
    }
    const signedIn = await (await accounts.load()).signIns.redeem(body);
    if (signedIn) return signedIn;
    throw new PierError("unauthorized", USED_UP);
  });

  const Provider = Type.Object({ provider: Nullable(Type.String()) });
  const provider = open("signOnProvider", "Name the host of the provider of single sign-on", undefined, Provider);
  app.get("/api/sign-on", { schema: provider }, async () => ({ provider: accounts.signOn?.issuer.host ?? null }));

  const Start = Type.Object({ url: Type.String() });
  const start = open("startSignOn", "Give the provider's address at which to sign on", SignOnStart, Start);
  app.post<{ Body: Static<typeof SignOnStart> }>(
    "/api/sign-on/start",
    { schema: start, bodyLimit: BODY_BYTES },
    async (request) => ({ url: await (await accounts.loadSignOn()).start(appAddress(request), request.body.verifier) }),
  );

  const finish = open("finishSignOn", "Trade the provider's answer for a device's token", SignOnFinish, Paired);
  app.post<{ Body: SignOnFinish }>(
    "/api/sign-on/finish",
    { schema: finish, bodyLimit: SIGN_ON_BODY_BYTES },
    async (request) => (await accounts.loadSignOn()).finish(appAddress(request), request.body),
  );
}

function open(operationId: string, summary: string, body: object | undefined, answer: object): FastifySchema {
  return { operationId, summary, security: [], ...(body && { body }), response: { 200: answer } };
}
