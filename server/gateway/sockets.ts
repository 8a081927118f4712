/** The socket endpoints: joins each WebSocket to a conversation in the endpoint's protocol. */

import type { Duplex } from "node:stream";
import websocket, { type WebSocket } from "@fastify/websocket";
import type { FastifyInstance, FastifyRequest } from "fastify";
import Type, { type Static } from "typebox";
import { COMMANDS } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import { PROTOCOL } from "../../protocol/handshake.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { DisplayName, Id, STRICT } from "../../protocol/scalars.ts";
import type { Services } from "./caller.ts";
import { Connection } from "./connection.ts";
import type { Conversation } from "./conversation.ts";
import type { Crowd } from "./crowd.ts";
import { call } from "./dispatch.ts";
import { FramedSocket } from "./framing.ts";
import { RpcConnection } from "./pi-rpc/connection.ts";
import { PiV1Connection } from "./pi-v1/connection.ts";

const { cwd, name, model, thinkingLevel } = COMMANDS.create.params.properties;
const RpcQuery = Type.Object(
  { session: Type.Optional(Id), as: Type.Optional(DisplayName), cwd, name, model, thinkingLevel },
  STRICT,
);
type RpcRequest = FastifyRequest<{ Querystring: Static<typeof RpcQuery> }>;

const SOCKET_OPTIONS = {
  // ws gathers a whole message before Pier sees any of it. Twice the frame limit leaves room for joined frames, and
  // lets a frame that is somewhat too long be refused by name.
  maxPayload: 2 * LIMITS.frameBytes,
  // Compression would cost each socket about 100 KB, and would undo encoding a broadcast once.
  perMessageDeflate: false,
  // ws would wait 30 seconds for a peer that has stopped reading.
  closeTimeout: 1000,
  // The default would echo the first subprotocol offered, which could be the token.
  handleProtocols: (offered: Set<string>): string | false => offered.has(PROTOCOL) && PROTOCOL,
};

/** A host app that has the plugin already keeps its own settings, since two would both answer each upgrade. */
export async function enableSockets(app: FastifyInstance): Promise<void> {
  if (app.hasDecorator("websocketServer")) return;
  await app.register(websocket, {
    options: SOCKET_OPTIONS,
    // Each conversation is closed with a code of its own.
    preClose: async () => {},
    // ws has already begun to close the socket, with a code that says why.
    errorHandler: (error, _socket, request) => request.log.debug({ err: error }, "a socket failed"),
  });
}

export function socketRoutes(app: FastifyInstance, services: Services, crowd: Crowd): void {
  const route = {
    method: "GET",
    config: { role: "viewer" },
    schema: { hide: true },
    preValidation: async () => crowd.checkRoom(),
    handler: () => {
      throw upgradeRequired();
    },
  } as const;

  app.route({
    ...route,
    url: "/ws",
    wsHandler: (socket, request) =>
      join(
        crowd,
        socket,
        request.socket,
        new Connection(services, request.pass, new FramedSocket(socket, request.socket, "binary")),
      ),
    // A browser cannot see why an upgrade failed, so it asks here. Getting this far means that its token is good.
    handler: (request, reply) => {
      if ("check" in (request.query as object)) return reply.code(204).send();
      throw upgradeRequired();
    },
  });
  app.route({
    ...route,
    url: "/ws/pi-v1",
    wsHandler: (socket, request) =>
      join(
        crowd,
        socket,
        request.socket,
        new PiV1Connection(services, request.pass, new FramedSocket(socket, request.socket, "binary")),
      ),
  });
  app.route<{ Querystring: Static<typeof RpcQuery> }>({
    ...route,
    url: "/ws/pi-rpc",
    schema: { hide: true, querystring: RpcQuery },
    // Before the upgrade, so that a refusal is an ordinary error.
    preHandler: async (request) => {
      if (request.ws) request.query.session = await sessionFor(services, request);
    },
    wsHandler: (socket, { pass, query, socket: stream }) =>
      join(
        crowd,
        socket,
        stream,
        new RpcConnection(services, pass, new FramedSocket(socket, stream, "text"), query.session ?? "", query.as),
      ),
  });
}

function join(crowd: Crowd, socket: WebSocket, stream: Duplex, conversation: Conversation): void {
  crowd.members.add(conversation);
  socket.on("message", (data: Buffer, isBinary: boolean) => conversation.receive(data, isBinary));
  socket.on("pong", () => conversation.watchdog.heard());
  stream.on("drain", () => conversation.outflow.moved());
  socket.on("close", () => {
    crowd.members.delete(conversation);
    conversation.closed();
  });
}

async function sessionFor(services: Services, { pass, query }: RpcRequest): Promise<string> {
  const { session = pass.only, as, ...options } = query;
  const caller = { services, pass, actor: pass.actor(as) };
  if (session === undefined) return (await call(caller, "create", options)).session;
  if (Object.keys(options).length > 0) {
    throw new PierError(
      "invalid_request",
      `Leave out ${Object.keys(options).join(" and ")}: that is for a new session.`,
    );
  }
  await call(caller, "header", { session });
  return session;
}

function upgradeRequired(): PierError {
  return new PierError("upgrade_required", "This endpoint takes WebSocket connections.");
}
