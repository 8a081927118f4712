/**
 * An HTTP response that stays open. On failure the connection is cut, so that no client thinks the body is complete.
 */

import type { ServerResponse } from "node:http";
import type { FastifyReply } from "fastify";
import type { PierError } from "../../../protocol/errors.ts";
import type { Clock } from "../../common/clock.ts";
import type { OpenConnections } from "../open-connections.ts";
import { errorRecord, tooSlow } from "../pi-records.ts";
import { Heartbeat } from "../socket/heartbeat.ts";
import { Sender } from "../socket/sender.ts";

export const NDJSON = "application/x-ndjson";
export const TEXT = "text/plain";
export type Format = typeof NDJSON | typeof TEXT;

const SILENT_BEATS = 4;

export class Stream {
  /** Resolves when nothing more can be written. */
  readonly ended: Promise<void>;
  private readonly ending = Promise.withResolvers<void>();
  private readonly response: ServerResponse;
  private readonly sender: Sender;
  private over = false;
  private beats = 0;

  constructor(
    reply: FastifyReply,
    readonly format: Format,
    clock: Clock,
    connections: OpenConnections,
  ) {
    const { raw } = reply;
    this.response = raw;
    this.ended = this.ending.promise;
    const pipe = {
      get bufferedAmount(): number {
        return raw.writableLength;
      },
      send: (bytes: Uint8Array) => void raw.write(bytes),
    };
    this.sender = new Sender(pipe, Number.POSITIVE_INFINITY);

    // `x-accel-buffering` tells nginx not to buffer the response.
    reply.type(`${format}; charset=utf-8`).headers({ "cache-control": "no-store", "x-accel-buffering": "no" }).hijack();
    raw.writeHead(200, reply.getHeaders() as Record<string, string>).flushHeaders();

    const heartbeat: Heartbeat = new Heartbeat(clock, this.sender, {
      beat: () => this.beat(heartbeat),
      dead: () => raw.destroy(),
    });
    const closed = (): void => {
      heartbeat.stop();
      connections.remove(this);
      this.stop();
    };
    connections.add(this);
    reply.request.endRateLimit();
    if (raw.destroyed) closed();
    else raw.once("close", closed);
  }

  write(text: string): void {
    if (this.over || text === "") return;
    if (this.sender.tooFarBehind) this.fail(tooSlow());
    else this.sender.send(Buffer.from(text));
    this.beats = 0;
  }

  writeRecord(json: string | undefined): void {
    if (json !== undefined) this.write(`${json}\n`);
  }

  end(): void {
    if (this.stop()) this.response.end();
  }

  fail(reason: PierError): void {
    const words = this.format === NDJSON ? errorRecord(reason) : `\n[${reason.code}] ${reason.message}`;
    if (this.stop()) this.response.write(`${words}\n`, () => this.response.destroy());
  }

  /** Returns whether the stream was still open. */
  private stop(): boolean {
    const open = !this.over;
    this.over = true;
    this.ending.resolve();
    return open;
  }

  /**
   * Sends a space now and then, since proxies end a response that stays silent. A space before a record is valid JSON.
   */
  private beat(heartbeat: Heartbeat): void {
    heartbeat.heard();
    if (this.format === NDJSON && ++this.beats >= SILENT_BEATS) this.write(" ");
  }
}
