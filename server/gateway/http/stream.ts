/** An HTTP response that stays open. One that does not end well is cut, so that no client takes it for whole. */

import type { ServerResponse } from "node:http";
import type { FastifyReply } from "fastify";
import type { PierError } from "../../../protocol/errors.ts";
import type { Clock } from "../../session/environment.ts";
import type { Crowd } from "../crowd.ts";
import { Outflow } from "../outflow.ts";
import { errorRecord, tooSlow } from "../scribe.ts";
import { Watchdog } from "../watchdog.ts";

export const NDJSON = "application/x-ndjson";
export const TEXT = "text/plain";
export type Format = typeof NDJSON | typeof TEXT;

const SILENT_BEATS = 4;

export class Stream {
  /** Resolves when nothing more can be written. */
  readonly ended: Promise<void>;
  private readonly ending = Promise.withResolvers<void>();
  private readonly response: ServerResponse;
  private readonly outflow: Outflow;
  private over = false;
  private beats = 0;

  constructor(
    reply: FastifyReply,
    readonly format: Format,
    clock: Clock,
    crowd: Crowd,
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
    this.outflow = new Outflow(pipe, Number.POSITIVE_INFINITY);

    // The last tells nginx not to gather the response.
    reply.type(`${format}; charset=utf-8`).headers({ "cache-control": "no-store", "x-accel-buffering": "no" }).hijack();
    raw.writeHead(200, reply.getHeaders() as Record<string, string>).flushHeaders();

    const watchdog: Watchdog = new Watchdog(clock, this.outflow, {
      beat: () => this.beat(watchdog),
      dead: () => raw.destroy(),
    });
    const closed = (): void => {
      watchdog.stop();
      crowd.members.delete(this);
      this.stop();
    };
    crowd.members.add(this);
    reply.request.endQuota();
    if (raw.destroyed) closed();
    else raw.once("close", closed);
  }

  write(text: string): void {
    if (this.over || text === "") return;
    if (this.outflow.tooFarBehind) this.fail(tooSlow());
    else this.outflow.send(Buffer.from(text));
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

  /** Says whether it was still open. */
  private stop(): boolean {
    const open = !this.over;
    this.over = true;
    this.ending.resolve();
    return open;
  }

  /** Proxies end a response that is silent for long. A space before a record is still JSON. */
  private beat(watchdog: Watchdog): void {
    watchdog.heard();
    if (this.format === NDJSON && ++this.beats >= SILENT_BEATS) this.write(" ");
  }
}
