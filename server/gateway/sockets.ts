/** The `/ws` endpoint: joins each WebSocket to a connection. */

import type { Duplex } from "node:stream";
import websocket, { type WebSocket } from "@fastify/websocket";
import type { FastifyInstance } from "fastify";
import { PierError } from "../../protocol/errors.ts";
import { PROTOCOL } from "../../protocol/handshake.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Pass } from "../access/pass.ts";
import { shuttingDown } from "../session/runner.ts";
import type { Services } from "./caller.ts";
import { Connection } from "./connection.ts";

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

export class Sockets {
  private readonly connections = new Set<Connection>();

  constructor(
    private readonly services: Services,
    private readonly maxConnections: number,
  ) {}

  async install(app: FastifyInstance): Promise<void> {
    await app.register(websocket, {
      options: SOCKET_OPTIONS,
      preClose: async () => {
        for (const connection of this.connections) connection.fail(shuttingDown());
      },
      // ws has already begun to close the socket, with a code that says why.
      errorHandler: (error, _socket, request) => request.log.debug({ err: error }, "a socket failed"),
    });
  }

  route(app: FastifyInstance): void {
    app.route({
      method: "GET",
      url: "/ws",
      config: { role: "viewer" },
      preValidation: async () => this.checkRoom(),
      wsHandler: (socket, request) => this.accept(socket, request.socket, request.pass),
      // A browser cannot see why an upgrade failed, so it asks here. Getting this far means that its token is good.
      handler: (request, reply) => {
        if ("check" in (request.query as object)) return reply.code(204).send();
        throw new PierError("upgrade_required", "This endpoint takes WebSocket connections.");
      },
    });
  }

  private checkRoom(): void {
    if (this.connections.size < this.maxConnections) return;
    const advice = "Try again later, or start it with a higher --max-connections.";
    throw new PierError("too_many_connections", `The server has its ${this.maxConnections} connections. ${advice}`);
  }

  private accept(socket: WebSocket, stream: Duplex, pass: Pass): void {
    const connection = new Connection(this.services, pass, socket);
    this.connections.add(connection);
    socket.on("message", (data: Buffer, isBinary: boolean) => {
      if (isBinary) connection.receive(data);
      else connection.fail(new PierError("malformed_frame", "Send binary messages: length-prefixed CBOR, not text."));
    });
    socket.on("pong", () => connection.watchdog.heard());
    stream.on("drain", () => connection.outflow.moved());
    socket.on("close", () => {
      this.connections.delete(connection);
      connection.closed();
    });
  }
}
