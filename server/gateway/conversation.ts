/** What every socket has, whichever protocol it speaks: a pass to hold, limits to keep, and a peer that may die. */

import { CLOSE_CODES, PierError } from "../../protocol/errors.ts";
import { TIMING } from "../../protocol/limits.ts";
import type { Pass } from "../access/pass.ts";
import type { Cancel, Clock } from "../session/environment.ts";
import type { Services } from "./caller.ts";
import { expected } from "./dispatch.ts";
import { Outflow, type Pipe } from "./outflow.ts";
import { Quota, type RequestId } from "./quota.ts";
import { Watchdog } from "./watchdog.ts";

/** All that a conversation needs of a WebSocket. */
export interface Socket extends Pipe {
  ping(): void;
  close(code: number, reason: string): void;
  /** Ends it without a word, and frees what it has buffered. */
  terminate(): void;
}

export abstract class Conversation {
  readonly watchdog: Watchdog;
  protected readonly quota: Quota;
  protected readonly clock: Clock;
  protected stage: "greeting" | "open" | "closed" = "greeting";
  private cancelHelloTimeout: Cancel | undefined;
  private releasePass: Cancel | undefined;

  constructor(
    protected readonly services: Services,
    protected readonly pass: Pass,
    protected readonly socket: Socket,
    readonly outflow = new Outflow(socket),
  ) {
    this.clock = services.sessions.environment.clock;
    this.quota = new Quota(this.clock);
    this.watchdog = new Watchdog(this.clock, outflow, { beat: (quiet) => this.beat(quiet), dead: () => this.drop() });
  }

  receive(bytes: Uint8Array, isBinary = true): void {
    if (this.stage === "closed") return;
    this.watchdog.heard();
    try {
      this.read(bytes, isBinary);
    } catch (error) {
      this.fail(this.expected(error));
    }
  }

  /** Names the reason to the client and closes this connection alone. */
  fail(reason: PierError): void {
    if (this.stage === "closed") return;
    this.sendFarewell(reason);
    this.closed();
    this.socket.close(CLOSE_CODES[reason.code as keyof typeof CLOSE_CODES] ?? CLOSE_CODES.internal, reason.code);
  }

  /** Commands that are under way go on. Only their answers are lost. */
  closed(): void {
    this.stage = "closed";
    this.cancelHelloTimeout?.();
    this.releasePass?.();
    this.watchdog.stop();
    this.leave();
    this.outflow.close();
  }

  /** What it throws ends the connection. */
  protected abstract read(bytes: Uint8Array, isBinary: boolean): void;

  protected abstract sendFarewell(reason: PierError): void;

  /** Stops watching everything. It may be called twice. */
  protected abstract leave(): void;

  /** The last step of a constructor, since the pass may have ended already. */
  protected begin(helloMs: number = TIMING.helloMs): void {
    const giveUp = (): void => this.fail(new PierError("timeout", `No hello came within ${helloMs / 1000} seconds.`));
    if (this.stage === "greeting") this.cancelHelloTimeout = this.clock.after(helloMs, giveUp);
    this.releasePass = this.pass.hold((reason) => this.fail(reason));
  }

  protected greeted(): void {
    this.stage = "open";
    this.cancelHelloTimeout?.();
    this.cancelHelloTimeout = undefined;
  }

  /** Counts a request against the limits, and says whether it may go ahead. */
  protected admits(id: RequestId, bytes: number, paced: boolean, refuse: (reason: unknown) => void): boolean {
    try {
      this.quota.begin(id, bytes, paced);
      return true;
    } catch (error) {
      // Refusals would pile up without bound for a client that floods and does not read.
      if (this.outflow.overflowing) this.drop();
      else refuse(error);
      return false;
    }
  }

  protected beat(quiet: boolean): void {
    if (quiet) this.socket.ping();
  }

  protected expected(error: unknown): PierError {
    return expected(error, this.services.sessions.environment.log);
  }

  private drop(): void {
    this.closed();
    this.socket.terminate();
  }
}

export function notBinary(): PierError {
  return new PierError("malformed_frame", "Send binary messages: length-prefixed CBOR, not text.");
}
