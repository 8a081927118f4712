/** Binds the server's ports. */

import { once } from "node:events";
import type { AddressInfo } from "node:net";
import type { FastifyInstance } from "fastify";
import { messageOf } from "../../protocol/errors.ts";
import { misconfigured } from "../common/errors.ts";

/**
 * How many connections may wait to be accepted, unless the system allows fewer. With Node's 511, most of a crowd that
 * reconnects at once is dropped, and TCP then doubles its wait at each attempt.
 */
const BACKLOG = 65_535;

export async function listen(app: FastifyInstance, host: string, port: number): Promise<AddressInfo> {
  try {
    await app.listen({ host, port, backlog: BACKLOG });
    return app.server.address() as AddressInfo;
  } catch (cause) {
    const taken = (cause as NodeJS.ErrnoException).code === "EADDRINUSE";
    const message = taken
      ? `Port ${port} on ${host} is in use. Stop what is using it, or choose another with --port.`
      : `Cannot listen on ${host}, port ${port} (${messageOf(cause)}). Check --host and --port.`;
    throw misconfigured(message, cause);
  }
}

/**
 * Opens a plain HTTP port on loopback beside a server's TLS port, for the terminal commands on the same machine. They
 * could seldom verify the server's certificate, since it does not name the loopback address.
 */
export async function listenLocally(app: FastifyInstance): Promise<{ url: string; close(): void }> {
  // An `import` of this module makes Node load all of `fetch` and `WebSocket` too, which would slow every start.
  const { createServer } = process.getBuiltinModule("node:http");
  const server = createServer(app.routing).on("upgrade", (...upgrade) => app.server.emit("upgrade", ...upgrade));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}`, close: () => server.close().closeAllConnections() };
}
