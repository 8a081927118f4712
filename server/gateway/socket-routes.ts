/** The socket endpoints: joins each WebSocket to a connection in the endpoint's protocol. */

import type { Duplex } from "node:stream";
import websocket, { type WebSocket } from "@fastify/websocket";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import Type, { type Static } from "typebox";
import { COMMANDS } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import { PROTOCOL } from "../../protocol/handshake.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { DisplayName, Id, STRICT } from "../../protocol/scalars.ts";
import { callerFor, type Services } from "../commands/caller.ts";
import { call } from "../commands/dispatch.ts";
import { CLOSE_TIMEOUT_MS, type OpenConnections } from "./open-connections.ts";
import { RpcConnection } from "./pi-rpc/connection.ts";
import { PiV1Connection } from "./pi-v1/connection.ts";
import type { BaseConnection } from "./socket/base-connection.ts";
import { Connection } from "./socket/connection.ts";
import { FramedSocket } from "./socket/framing.ts";

const { cwd, name, model, thinkingLevel } = COMMANDS.create.params.properties;
const RpcQuery = Type.Object(
  { session: Type.Optional(Id), as: Type.Optional(DisplayName), cwd, name, model, thinkingLevel },
  STRICT,
);
type RpcRequest = FastifyRequest<{ Querystring: Static<typeof RpcQuery> }>;

const SOCKET_OPTIONS = {
  // ws gathers a whole message before Pier sees any of it. Twice the frame limit leaves room for joined frames, and
  // lets Pier refuse a somewhat oversized frame with its own error code. ws unmasks a message of this size in one step,
  // which takes over 100 ms unless the optional `bufferutil` is installed.
  maxPayload: 2 * LIMITS.frameBytes,
  // Compression would cost each socket about 100 KB, and a broadcast could no longer be encoded just once.
  perMessageDeflate: false,
  // ws would wait 30 seconds for a peer that has stopped reading.
  closeTimeout: CLOSE_TIMEOUT_MS,
  // The default would echo the first subprotocol offered, which could be the token.
  handleProtocols: (offered: Set<string>): string | false => offered.has(PROTOCOL) && PROTOCOL,
};

/** If the host app has the WebSocket plugin already, its settings apply. Two copies would both answer each upgrade. */
export async function enableSockets(app: FastifyInstance, connections: OpenConnections): Promise<void> {
  app.server.on("upgrade", ({ url }, socket) => {
    if (url?.startsWith(`${app.prefix.replace(/\/$/, "")}/`)) connections.trackUpgrade(socket);
  });
  if (app.hasDecorator("websocketServer")) return;
  await app.register(websocket, {
    options: SOCKET_OPTIONS,
    // The plugin must not close the sockets, since Pier closes each connection with its own close code.
    preClose: async () => {},
    // ws has already begun to close the socket, with a code that says why.
    errorHandler: (error, _socket, request) => request.log.debug({ err: error }, "a socket failed"),
  });
}

export function socketRoutes(app: FastifyInstance, services: Services, connections: OpenConnections): void {
  const route = {
    method: "GET",
    config: { role: "viewer" },
    schema: { hide: true },
    preValidation: async () => connections.checkCapacity(),
    preHandler: dropUnsentHeaders,
    handler: () => {
      throw upgradeRequired();
    },
  } as const;

  app.route({
    ...route,
    url: "/ws",
    wsHandler: serve("binary", (socket, { pierPrincipal }) => new Connection(services, pierPrincipal, socket)),
    // A browser cannot see why an upgrade failed, so it asks with `?check`. Only a valid token gets this far.
    handler: (request, reply) => {
      if ("check" in (request.query as object)) return reply.code(204).send();
      throw upgradeRequired();
    },
  });
  app.route({
    ...route,
    url: "/ws/pi-v1",
    wsHandler: serve("binary", (socket, { pierPrincipal }) => new PiV1Connection(services, pierPrincipal, socket)),
  });
  app.route<{ Querystring: Static<typeof RpcQuery> }>({
    ...route,
    url: "/ws/pi-rpc",
    schema: { hide: true, querystring: RpcQuery },
    // Before the upgrade, so that a refusal is an ordinary error.
    preHandler: async (request, reply) => {
      if (request.ws) request.query.session = await sessionFor(services, request);
      await dropUnsentHeaders(request, reply);
    },
    wsHandler: serve("text", (socket, { pierPrincipal, query }: RpcRequest) => {
      return new RpcConnection(services, pierPrincipal, socket, query.session ?? "", query.as);
    }),
  });

  /** Makes a handler that opens a connection for each new WebSocket, and passes the socket's events to it. */
  function serve<Request extends FastifyRequest>(
    kind: "text" | "binary",
    open: (socket: FramedSocket, request: Request) => BaseConnection,
  ): (socket: WebSocket, request: Request) => void {
    return (socket, request) => {
      const connection = open(new FramedSocket(socket, request.socket, kind), request);
      listen(connections, socket, request.socket, connection);
    };
  }
}

/** ws answers an upgrade itself. Fastify's reply is never sent, but stays in memory for as long as the socket is open. */
async function dropUnsentHeaders(request: FastifyRequest, { raw }: FastifyReply): Promise<void> {
  // A host app that listens for this event may copy the reply's headers into the answer.
  if (!request.ws || request.server.websocketServer.listenerCount("headers") > 0) return;
  for (const name of raw.getHeaderNames()) raw.removeHeader(name);
}

function listen(connections: OpenConnections, socket: WebSocket, stream: Duplex, connection: BaseConnection): void {
  connections.add(connection);
  socket.on("message", (data: Buffer, isBinary: boolean) => connection.receive(data, isBinary));
  socket.on("ping", () => connection.pinged());
  socket.on("pong", () => connection.heartbeat.heard());
  stream.on("drain", () => connection.sender.moved());
  socket.on("close", () => connection.ended(() => connections.remove(connection)));
}

async function sessionFor(services: Services, { pierPrincipal: principal, query }: RpcRequest): Promise<string> {
  const { session = principal.only, as, ...options } = query;
  const caller = callerFor(services, principal, as);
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
