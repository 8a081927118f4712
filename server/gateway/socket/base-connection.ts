/** What every connection has, whichever protocol it speaks: a principal, rate limits and a heartbeat. */

import { CLOSE_CODES, PierError } from "../../../protocol/errors.ts";
import { TIMING } from "../../../protocol/limits.ts";
import type { Principal } from "../../access/principal.ts";
import type { Services } from "../../commands/caller.ts";
import type { Cancel, Clock } from "../../common/clock.ts";
import { forClient } from "../../common/errors.ts";
import { RateLimit, type RequestId } from "../rate-limit.ts";
import { Heartbeat } from "./heartbeat.ts";
import { type Pausable, Receiver, type Steps } from "./receiver.ts";
import { type Pipe, Sender } from "./sender.ts";

/** All that a connection needs of a WebSocket. */
export interface Socket extends Pipe, Pausable {
  ping(): void;
  close(code: number, reason: string): void;
  /** Ends the socket without a closing handshake, and frees what it has buffered. */
  terminate(): void;
}

export abstract class BaseConnection {
  readonly heartbeat: Heartbeat;
  protected readonly rateLimit: RateLimit;
  protected readonly clock: Clock;
  protected stage: "greeting" | "open" | "closed" = "greeting";
  private readonly receiver: Receiver;
  private cancelHelloTimeout: Cancel | undefined;
  private releasePrincipal: Cancel | undefined;

  constructor(
    protected readonly services: Services,
    protected readonly principal: Principal,
    protected readonly socket: Socket,
    readonly sender = new Sender(socket),
  ) {
    this.clock = services.clock;
    this.rateLimit = new RateLimit(this.clock);
    this.receiver = new Receiver(socket);
    this.heartbeat = new Heartbeat(this.clock, sender, { beat: (quiet) => this.beat(quiet), dead: () => this.drop() });
  }

  receive(bytes: Uint8Array, isBinary = true): void {
    if (this.stage === "closed") return;
    this.heartbeat.heard();
    this.receiver.add(this.stepsFor(bytes, isBinary), bytes.length);
  }

  /** Called when the client has closed the socket. Messages that it sent before closing are still handled. */
  ended(then: () => void): void {
    const last = (): IteratorResult<number, void> => {
      this.closed();
      then();
      return { done: true, value: undefined };
    };
    this.receiver.add({ next: last }, 0);
  }

  /** ws answers every WebSocket ping, and the pongs pile up if the client does not read. */
  pinged(): void {
    if (this.sender.overflowing) this.drop();
  }

  /** Tells the client the reason, and closes only this connection. */
  fail(reason: PierError): void {
    if (this.stage === "closed") return;
    this.sendCloseReason(reason);
    this.closed();
    this.socket.close(CLOSE_CODES[reason.code as keyof typeof CLOSE_CODES] ?? CLOSE_CODES.internal, reason.code);
  }

  /** Commands that are under way go on. Only their answers are lost. */
  closed(): void {
    this.stage = "closed";
    this.cancelHelloTimeout?.();
    this.releasePrincipal?.();
    this.heartbeat.stop();
    this.leave();
    this.sender.close();
  }

  /** Handles one message at each step, and yields the message's size. An error thrown here ends the connection. */
  protected abstract read(bytes: Uint8Array, isBinary: boolean): Iterable<number>;

  protected abstract sendCloseReason(reason: PierError): void;

  /** Stops watching everything. It may be called twice. */
  protected abstract leave(): void;

  /** Call this last in a subclass's constructor. It closes the connection at once if access has ended already. */
  protected begin(helloMs: number = TIMING.helloMs): void {
    const giveUp = (): void => this.fail(new PierError("timeout", `No hello came within ${helloMs / 1000} seconds.`));
    if (this.stage === "greeting") this.cancelHelloTimeout = this.clock.after(helloMs, giveUp);
    this.releasePrincipal = this.principal.hold((reason) => this.fail(reason));
  }

  protected greeted(): void {
    this.stage = "open";
    this.cancelHelloTimeout?.();
    this.cancelHelloTimeout = undefined;
  }

  /** Counts a request against the limits, and says whether it may go ahead. */
  protected admits(id: RequestId, bytes: number, paced: boolean, refuse: (reason: unknown) => void): boolean {
    try {
      this.rateLimit.begin(id, bytes, paced);
      return true;
    } catch (error) {
      // Refusals would pile up without bound for a client that floods and does not read.
      if (this.sender.overflowing) this.drop();
      else refuse(error);
      return false;
    }
  }

  protected beat(quiet: boolean): void {
    if (quiet) this.socket.ping();
  }

  protected forClient(error: unknown): PierError {
    return forClient(error, this.services.log);
  }

  private *stepsFor(bytes: Uint8Array, isBinary: boolean): Steps {
    const isClosed = (): boolean => this.stage === "closed";
    if (isClosed()) return;
    try {
      for (const size of this.read(bytes, isBinary)) {
        yield size;
        if (isClosed()) return;
      }
    } catch (error) {
      this.fail(this.forClient(error));
    }
  }

  private drop(): void {
    this.closed();
    this.socket.terminate();
  }
}

export function notBinary(): PierError {
  return new PierError("malformed_frame", "Send binary messages: length-prefixed CBOR, not text.");
}
