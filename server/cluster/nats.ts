/** The bus on core NATS. A message that is over the server's payload limit goes in pieces. */

import { randomBytes } from "node:crypto";
import { unescape as percentDecode } from "node:querystring";
import { setTimeout as delay } from "node:timers/promises";
import { type ConnectionOptions, connect, type NatsConnection } from "@nats-io/transport-node";
import { decodeCbor } from "../../protocol/cbor-decode.ts";
import { encodeInPlace } from "../../protocol/cbor-encode.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import type { Cancel } from "../common/clock.ts";
import { misconfigured } from "../common/errors.ts";
import type { Log } from "../common/log.ts";
import type { Bus } from "./bus.ts";

/** Each piece starts with its sender, its number and the number of pieces. */
const SENDER_BYTES = 8;
const HEADER_BYTES = SENDER_BYTES + 8;

/** NATS drops a subscriber that is 64 MB behind. */
const MESSAGE_BYTES = 32 * 1024 * 1024;

const FLUSH_MS = 1000;

/** @param cluster Keeps clusters that share a NATS server apart. */
export async function connectNats(urls: string, cluster: string, pingMs: number, log: Log): Promise<Bus> {
  const patience = { maxReconnectAttempts: -1, reconnectTimeWait: 250, ignoreAuthErrorAbort: true };
  const options = {
    ...addressesIn(urls),
    ...patience,
    name: "pier",
    noEcho: true,
    pingInterval: pingMs,
    timeout: 5000,
  };
  const connection = await connect(options).catch((cause: unknown) => {
    throw misconfigured(`Cannot connect to NATS (${messageOf(cause) || "it is out of reach"}). Check --nats.`, cause);
  });
  return new NatsBus(connection, `pier.${cluster}.`, log);
}

/** The client library does not read credentials from a URL. */
function addressesIn(list: string): ConnectionOptions {
  const urls = list.split(",").map((url) => new URL(url));
  const [user, pass] = [urls[0]?.username, urls[0]?.password].map((part) => percentDecode(part ?? ""));
  const credentials = pass ? { user, pass } : user ? { token: user } : {};
  return { servers: urls.map(({ host }) => host), ...credentials, ...(urls[0]?.protocol === "tls:" && { tls: {} }) };
}

class NatsBus implements Bus {
  connected = true;
  private readonly sender = randomBytes(SENDER_BYTES);

  constructor(
    private readonly connection: NatsConnection,
    private readonly prefix: string,
    private readonly log: Log,
  ) {
    void this.follow();
  }

  publish(subject: string, message: object): void {
    if (!this.connected) return;
    const bytes = encodeInPlace(message);
    if (bytes.length > MESSAGE_BYTES) {
      throw new PierError(
        "too_large",
        `That is more than the ${MESSAGE_BYTES / 2 ** 20} MiB that can go between nodes.`,
      );
    }
    const room = (this.connection.info?.max_payload ?? 0) - HEADER_BYTES;
    const count = Math.ceil(bytes.length / room);
    for (let index = 0; index < count; index++) {
      const piece = Buffer.concat([this.sender, Buffer.alloc(8), bytes.subarray(index * room, (index + 1) * room)]);
      piece.writeUInt32BE(index, SENDER_BYTES);
      piece.writeUInt32BE(count, SENDER_BYTES + 4);
      this.connection.publish(this.prefix + subject, piece);
    }
  }

  subscribe<Message>(subject: string, receive: (message: Message) => void): Cancel {
    /** The pieces received so far, by sender. A message that has lost a piece is dropped whole. */
    const unfinished = new Map<string, Uint8Array[]>();
    const assemble = (piece: Buffer): void => {
      const sender = piece.toString("hex", 0, SENDER_BYTES);
      const [index, count] = [piece.readUInt32BE(SENDER_BYTES), piece.readUInt32BE(SENDER_BYTES + 4)];
      const pieces = index === 0 ? [] : unfinished.get(sender);
      unfinished.delete(sender);
      if (pieces?.length !== index) return;
      if (pieces.push(piece.subarray(HEADER_BYTES)) < count) unfinished.set(sender, pieces);
      else receive(decodeCbor(Buffer.concat(pieces)) as Message);
    };
    const subscription = this.connection.subscribe(this.prefix + subject, {
      callback: (error, { data }) => {
        try {
          if (error) throw error;
          assemble(Buffer.from(data.buffer, data.byteOffset, data.length));
        } catch (err) {
          this.log.error({ err, subject }, "could not handle a message from another node");
        }
      },
    });
    return () => subscription.unsubscribe();
  }

  async close(): Promise<void> {
    const flushed = this.connected && this.connection.flush().catch(() => {});
    this.connected = false;
    await Promise.race([flushed, delay(FLUSH_MS, undefined, { ref: false })]);
    await this.connection.close();
  }

  private async follow(): Promise<void> {
    for await (const { type } of this.connection.status()) {
      if (type !== "disconnect" && type !== "reconnect" && type !== "close") continue;
      this.connected = type === "reconnect";
      if (type !== "close") this.log.warn({}, this.connected ? "NATS is back" : "lost NATS");
    }
  }
}
