/** Keeps a connection to the server: dials again after every outage, and stops only when that cannot help. */

import { PierError } from "../protocol/errors.ts";
import type { ServerMessage, Welcome } from "../protocol/messages.ts";
import type { Address } from "./address.ts";
import { request } from "./http.ts";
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
  name(): string | undefined;
  statusChanged(): void;
  message(message: ServerMessage): void;
}

export class Link {
  status: Status = "connecting";
  /** Why the link is closed or, while it is not live, the last refusal that the server gave. */
  error: PierError | undefined;
  /** Set from the first time that the link is live. */
  welcome!: Welcome;
  /** How far the server's clock is ahead of this one. */
  clockOffset = 0;
  /** When the server was last heard from, on this machine's clock. */
  heardAt = 0;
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

  /** Closes with the most telling reason that is known. */
  giveUp(): void {
    const cause = "Is the server running, and does any proxy before it let WebSockets through?";
    this.close(
      this.error ?? new PierError("unreachable", `Could not open a WebSocket to ${this.address.base}. ${cause}`),
    );
  }

  private dial(): void {
    clearTimeout(this.retryTimer);
    const { token } = this.address;
    this.wire = new Wire(this.address, () => this.listener.name(), this.Socket, {
      message: (message) => this.heard(message),
      // A token that this client has itself replaced is no reason to stop.
      ended: (ending) => this.ended(token === this.address.token ? ending : { ...ending, fatal: undefined }),
    });
  }

  private heard(message: ServerMessage): void {
    this.heardAt = Date.now();
    if (message.type === "hello") this.greeted(message);
    else this.listener.message(message);
  }

  private greeted(welcome: Welcome): void {
    this.welcome = welcome;
    this.clockOffset = welcome.time - Date.now();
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
      const signal = AbortSignal.any([this.closing.signal, AbortSignal.timeout(INQUIRY_TIMEOUT_MS)]);
      await request(this.address, "ws?check", { signal });
      if (this.status !== "closed") this.error = undefined;
    } catch (refusal) {
      if (!(refusal instanceof PierError)) throw refusal;
      if (refusal.code === "unauthorized") this.close(refusal);
      else if (this.status !== "live" && this.status !== "closed") this.error = refusal;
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
