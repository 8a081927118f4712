/** Keeps a connection to the server: dials again after every outage, and stops only when that cannot help. */

import { type ErrorCode, PierError } from "../protocol/errors.ts";
import type { ServerMessage } from "../protocol/messages.ts";
import type { Address } from "./address.ts";
import type { Unsubscribe } from "./listeners.ts";
import { onWake } from "./wake.ts";
import { type Ending, type SocketConstructor, Wire } from "./wire.ts";

const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 5000;
/** A connection that lasts this long has proved itself, and the next outage starts with a short wait again. */
const STABLE_MS = 1000;
const INQUIRY_TIMEOUT_MS = 5000;

export type Status = "connecting" | "live" | "reconnecting" | "closed";

export interface LinkListener {
  statusChanged(): void;
  message(message: ServerMessage): void;
}

export class Link {
  status: Status = "connecting";
  /** Why the link is closed or, while it is not live, the last refusal that the server gave. */
  error: PierError | undefined;
  private wire: Wire | undefined;
  private failures = 0;
  private liveSince = 0;
  private retryTimer: ReturnType<typeof setTimeout> | undefined;
  private readonly closing = new AbortController();
  private readonly stopWatchingForWake: Unsubscribe;

  constructor(
    private readonly address: Address,
    private readonly Socket: SocketConstructor,
    private readonly listener: LinkListener,
  ) {
    this.dial();
    this.stopWatchingForWake = onWake(() => this.woke());
  }

  send(frame: Uint8Array<ArrayBuffer>): void {
    this.wire?.send(frame);
  }

  close(reason: PierError): void {
    if (this.status === "closed") return;
    clearTimeout(this.retryTimer);
    this.closing.abort();
    this.stopWatchingForWake();
    this.wire?.drop();
    this.wire = undefined;
    this.error = reason;
    this.become("closed");
  }

  private dial(): void {
    clearTimeout(this.retryTimer);
    this.wire = new Wire(this.address, this.Socket, {
      message: (message) => (message.type === "hello" ? this.greeted() : this.listener.message(message)),
      ended: (ending) => this.ended(ending),
    });
  }

  private greeted(): void {
    this.error = undefined;
    this.liveSince = Date.now();
    this.become("live");
  }

  private ended({ opened, fatal }: Ending): void {
    this.wire = undefined;
    if (fatal) {
      this.close(fatal);
      return;
    }
    if (!opened) void this.askWhy();
    if (this.status === "live" && Date.now() - this.liveSince >= STABLE_MS) this.failures = 0;

    // Spread over the whole interval, so that a crowd does not come back in step.
    const interval = Math.min(FIRST_BACKOFF_MS * 2 ** this.failures++, MAX_BACKOFF_MS);
    this.retryTimer = setTimeout(() => this.dial(), interval * Math.random());
    if (this.status === "live") this.become("reconnecting");
  }

  /** A failed upgrade tells a browser nothing, so the same endpoint is asked over HTTP. Only a 401 is final. */
  private async askWhy(): Promise<void> {
    try {
      const response = await fetch(this.address.endpoint, {
        headers: { authorization: `Bearer ${this.address.token}` },
        cache: "no-store",
        signal: AbortSignal.any([this.closing.signal, AbortSignal.timeout(INQUIRY_TIMEOUT_MS)]),
      });
      const body = (await response.json().catch(() => null)) as { error?: { code: ErrorCode; message: string } } | null;
      const refusal = body?.error?.message ? new PierError(body.error.code, body.error.message) : undefined;
      if (response.status === 401)
        this.close(new PierError("unauthorized", refusal?.message ?? "The token was refused."));
      else if (this.status !== "live" && this.status !== "closed") this.error = refusal;
    } catch {
      // The server cannot be reached at all, which the next attempt is already waiting out.
    }
  }

  private woke(): void {
    if (this.status === "live") {
      this.wire?.probe();
      return;
    }
    // An attempt that began on the old network may hang.
    this.wire?.drop();
    this.failures = 0;
    this.dial();
  }

  private become(status: Status): void {
    this.status = status;
    this.listener.statusChanged();
  }
}
