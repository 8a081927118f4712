/** Everything that a server keeps open: sockets, and HTTP responses that stream. */

import type { Duplex } from "node:stream";
import { PierError } from "../../protocol/errors.ts";

/** How long a socket has to close properly once the server has begun to close. */
export const CLOSE_TIMEOUT_MS = 1000;

export interface OpenConnection {
  fail(reason: PierError): void;
}

export class OpenConnections {
  private readonly open = new Set<OpenConnection>();
  private readonly upgrades = new Set<Duplex>();
  /** Set once the server has begun to close. */
  private closeReason: PierError | undefined;

  constructor(private readonly limit: number) {}

  get size(): number {
    return this.open.size;
  }

  checkCapacity(): void {
    if (this.closeReason) throw this.closeReason;
    if (this.open.size < this.limit) return;
    const advice = "Try again later, or start it with a higher --max-connections.";
    throw new PierError("too_many_connections", `The server has its ${this.limit} connections. ${advice}`);
  }

  /** A request can pass `checkCapacity` just before the server closes, and get here just after. */
  add(connection: OpenConnection): void {
    this.open.add(connection);
    if (this.closeReason) connection.fail(this.closeReason);
  }

  remove(connection: OpenConnection): void {
    this.open.delete(connection);
  }

  /**
   * Node's HTTP server waits for a socket that has asked for an upgrade, and never closes it. So every such socket is
   * ended from here, including one that was refused or is still being authenticated.
   */
  trackUpgrade(socket: Duplex): void {
    this.upgrades.add(socket);
    socket.once("close", () => this.upgrades.delete(socket));
    if (this.closeReason) destroySoon([socket]);
  }

  /** Ends everything that is open, and whatever opens later. */
  closeAll(reason: PierError): void {
    this.closeReason = reason;
    for (const connection of this.open) connection.fail(reason);
    destroySoon(this.upgrades);
  }
}

function destroySoon(sockets: Iterable<Duplex>): void {
  setTimeout(() => {
    for (const socket of sockets) socket.destroy();
  }, CLOSE_TIMEOUT_MS).unref();
}
