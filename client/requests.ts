/** Requests that have no answer yet. Each is sent again on every new connection until it is answered. */

import type { CommandName, Params, Result } from "../protocol/commands.ts";
import { type ErrorCode, messageOf, PierError } from "../protocol/errors.ts";
import { encodeFrame } from "../protocol/frames.ts";
import { FLOW } from "../protocol/limits.ts";
import type { Request, Response } from "../protocol/messages.ts";

interface Pending {
  command: CommandName;
  frame: Uint8Array<ArrayBuffer>;
  resolve(result: unknown): void;
  reject(error: PierError): void;
  /** The frame has been given to a socket, so the server may have received it. */
  sent: boolean;
}

/** A request that can be changed or taken back for as long as it has not been sent. */
export interface Ticket<Name extends CommandName> {
  answer: Promise<Result<Name>>;
  isSent(): boolean;
  /** Call `replace` and `withdraw` only on a request that has not been sent. */
  replace(params: Params<Name>): void;
  withdraw(reason: PierError): void;
}

export class Requests {
  /** In the order in which they were made, which is the order in which they are sent. */
  private readonly pending = new Map<number, Pending>();
  /** The requests that followed the `hello` on the current socket, until the server's own arrives. */
  private sentWithHello: Pending[] = [];
  private nextId = 1;
  private live = false;
  /** What every request is rejected with once the client is closed. */
  closed: PierError | undefined;

  constructor(private readonly transmit: (frame: Uint8Array<ArrayBuffer>) => void) {}

  /** Whether a request that takes a slow link a noticeable time has yet to be answered. */
  get isUploading(): boolean {
    return [...this.pending.values()].some(({ frame, sent }) => sent && frame.length > FLOW.messageBytes);
  }

  /** Sending twice must be harmless: a command that changes something has to carry a key. */
  send<Name extends CommandName>(command: Name, params: Params<Name>): Promise<Result<Name>> {
    return this.submit(command, params).answer;
  }

  /** Like `send`, but returns a ticket with which the request can be changed or withdrawn. */
  submit<Name extends CommandName>(command: Name, params: Params<Name>): Ticket<Name> {
    const id = this.nextId++;
    const frameOf = (given: Params<Name>): Pending["frame"] => toFrame({ type: "request", id, command, params: given });
    const answer = new Promise<Result<Name>>((resolve, reject) => {
      if (this.closed) throw this.closed;
      const frame = frameOf(params);
      this.pending.set(id, {
        command,
        frame,
        resolve: (result) => resolve(result as Result<Name>),
        reject,
        sent: this.live,
      });
      if (this.live) this.transmit(frame);
    });
    const request = this.pending.get(id);
    return {
      answer,
      isSent: () => request?.sent ?? true,
      replace: (changed) => {
        if (request) request.frame = frameOf(changed);
      },
      withdraw: (reason) => {
        this.pending.delete(id);
        request?.reject(reason);
      },
    };
  }

  /**
   * Sends a request that matters only now, and ignores the answer. During an outage the request is dropped, and it is
   * never resent.
   */
  mention<Name extends CommandName>(command: Name, params: Params<Name>): void {
    if (this.live && !this.closed) this.transmit(toFrame({ type: "request", id: this.nextId++, command, params }));
  }

  answered({ id, result, error }: Response): void {
    // The connection is about to close. The request stays pending, and is sent again after the reconnect.
    if (error?.code === "shutting_down") return;
    const request = this.pending.get(id);
    this.pending.delete(id);
    if (error) request?.reject(new PierError(error.code as ErrorCode, error.message));
    else request?.resolve(result);
  }

  /**
   * Called when a socket has sent its `hello`.
   * @param isFirst The client has never been connected. Only then do attaches follow at once. On a reconnect, one
   * could overtake a waiting detach of the same session.
   */
  opened(isFirst: boolean): void {
    this.sentWithHello = isFirst ? [...this.pending.values()].filter(({ command }) => command === "attach") : [];
    for (const { frame } of this.sentWithHello) this.transmit(frame);
  }

  connected(): void {
    this.live = true;
    for (const request of this.pending.values()) {
      request.sent = true;
      if (!this.sentWithHello.includes(request)) this.transmit(request.frame);
    }
    this.sentWithHello = [];
  }

  disconnected(): void {
    this.live = false;
  }

  close(reason: PierError): void {
    this.closed = reason;
    for (const request of this.pending.values()) request.reject(reason);
    this.pending.clear();
  }
}

function toFrame(request: Request): Uint8Array<ArrayBuffer> {
  try {
    return encodeFrame(request);
  } catch (cause) {
    const code = cause instanceof PierError ? "too_large" : "invalid_request";
    throw new PierError(code, `Cannot send this ${request.command}. ${messageOf(cause)}`, { cause });
  }
}

/** Avoids `crypto.randomUUID`, which a page has only when it is served over HTTPS or from localhost. */
export function newKey(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
