/** A TCP proxy that stands for a mobile network. Unlike the browser's own throttling, it slows every kind of request. */

import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { afterRun } from "./processes.ts";
import { now } from "./text.ts";

/** Lighthouse's figures for a slow 4G link. */
const ROUND_TRIP_MS = 150;
const DOWN_BITS_PER_S = 1_600_000;
const UP_BITS_PER_S = 750_000;

/** Connections take turns at this size, so that a large download does not shut out a small one. */
const PACKET_BYTES = 1460;
/** Packets queue up this far ahead, so that a late timer does not leave the link idle. */
const QUEUE_MS = 15;

export async function startSlowLink(url) {
  const sockets = new Set();
  const [up, down] = [new Direction(UP_BITS_PER_S), new Direction(DOWN_BITS_PER_S)];
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    const upstream = connect({ port: Number(new URL(url).port), host: "127.0.0.1", noDelay: true });
    // The handshake of TCP takes a round trip.
    up.carry(client, upstream, delay(ROUND_TRIP_MS));
    down.carry(upstream, client);
    for (const socket of [client, upstream]) {
      sockets.add(socket);
      socket.on("error", () => {});
    }
  });
  const cut = () => {
    for (const socket of sockets) socket.destroy();
    sockets.clear();
  };
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterRun(() => {
    server.close();
    cut();
  });

  return {
    port: server.address().port,
    bytesDown: () => down.bytes,
    /** Ends every connection. */
    cut,
    /** Lets the downloads that follow a visit finish at full speed, and resolves once none has come for `quietMs`. */
    async finishDownloads(quietMs) {
      up.slow = down.slow = false;
      let before = 0;
      do {
        before = down.bytes;
        await delay(quietMs);
      } while (down.bytes - before > PACKET_BYTES);
      up.slow = down.slow = true;
    },
  };
}

/** One direction of the link, whose bandwidth all connections share. */
class Direction {
  bytes = 0;
  slow = true;
  #bitsPerS;
  #freeAt = 0;

  constructor(bitsPerS) {
    this.#bitsPerS = bitsPerS;
  }

  async carry(from, to, connected = undefined) {
    if (this.slow) await connected;
    let delivered = Promise.resolve();
    try {
      for await (const chunk of from.iterator({ destroyOnReturn: false })) {
        for (let start = 0; start < chunk.length && !to.destroyed; start += PACKET_BYTES) {
          const packet = chunk.subarray(start, start + PACKET_BYTES);
          const arrivesAt = await this.#send(packet);
          delivered = delivered.then(() => this.#deliver(packet, to, arrivesAt));
        }
      }
    } catch {
      // A connection that breaks is ended like one that closes.
    }
    await delivered;
    to.end();
  }

  /** Waits for the packet's turn, and resolves with the time of its arrival. */
  async #send(packet) {
    if (!this.slow) return now();
    const startsAt = Math.max(now(), this.#freeAt);
    const endsAt = startsAt + (packet.length * 8000) / this.#bitsPerS;
    this.#freeAt = endsAt;
    await until(startsAt - QUEUE_MS);
    return endsAt + ROUND_TRIP_MS / 2;
  }

  async #deliver(packet, to, arrivesAt) {
    await until(arrivesAt);
    this.bytes += packet.length;
    to.write(packet);
  }
}

async function until(time) {
  if (time > now()) await delay(time - now());
}
