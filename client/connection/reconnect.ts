/** Keeps a connection to the server. It reconnects after every outage, and stops only when reconnecting cannot help. */

import { PierError } from "../../protocol/errors.ts";
import type { ServerMessage, Welcome } from "../../protocol/messages.ts";
import type { Address } from "../address.ts";
import type { Unsubscribe } from "../emitter.ts";
import { request } from "../http.ts";
import type { KeptServer } from "../kept.ts";
import { newKey } from "../requests.ts";
import { type Ending, MessageSocket, type SocketConstructor } from "./socket.ts";
import { onWake } from "./wake.ts";

const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 5000;
/** A connection that lasts this long counts as stable, and resets the backoff. */
const STABLE_MS = 1000;
const INQUIRY_TIMEOUT_MS = 5000;

export type Status = "connecting" | "live" | "reconnecting" | "closed";

export interface ConnectionListener {
  name(): string | undefined;
  /** Whether a long request has yet to be answered. */
  isUploading(): boolean;
  /** A socket has sent its `hello`, and the server has yet to answer. */
  opened(): void;
  statusChanged(): void;
  message(message: ServerMessage): void;
  failed(problem: PierError): void;
}

export class Connection {
  status: Status = "connecting";
  /** Why the connection is closed. While still connecting or reconnecting, this is the server's last refusal. */
  error: PierError | undefined;
  /** Set once the connection has been live for the first time, or has continued from an earlier one. */
  welcome!: Pick<Welcome, "access" | "you" | "link" | "directAccess">;
  /** How far the server's clock is ahead of this one. */
  clockOffset = 0;
  /** When the server was last heard from, on this machine's clock. */
  heardAt = 0;
  /**
   * Identifies this client across sockets, so that the server does not count it twice while an abandoned socket still
   * looks alive.
   */
  private readonly client = newKey();
  private socket: MessageSocket | undefined;
  /** Tried beside a socket that is in doubt. Whichever of the two answers first is kept. */
  private second: MessageSocket | undefined;
  private failures = 0;
  /** How many upgrades in a row have failed although the server answered over HTTP. */
  private blockedUpgrades = 0;
  private liveSince = 0;
  private retryTimer: ReturnType<typeof setTimeout> | undefined;
  private readonly closing = new AbortController();
  private readonly stopWatchingForWake: Unsubscribe;

  constructor(
    private readonly address: Address,
    private readonly Socket: SocketConstructor,
    private readonly listener: ConnectionListener,
  ) {
    this.dial();
    this.stopWatchingForWake = onWake(() => this.woke());
  }

  send(frame: Uint8Array<ArrayBuffer>): void {
    this.socket?.send(frame);
  }

  close(reason: PierError): void {
    if (this.status === "closed") return;
    clearTimeout(this.retryTimer);
    this.closing.abort();
    this.stopWatchingForWake();
    this.dropSecond();
    this.socket?.drop();
    this.socket = undefined;
    this.error = reason;
    this.become("closed");
  }

  /** Treats the wait for the first connection as an outage of an earlier client's connection. */
  continueFrom({ access, link, directAccess, clockOffset, heardAt }: KeptServer): void {
    this.welcome = { access, link, directAccess, you: "" };
    this.clockOffset = clockOffset;
    this.heardAt = heardAt;
    this.become("reconnecting");
  }

  /** Closes with the most specific error that is known. */
  giveUp(): void {
    const cause = "Is the server running, and does any proxy before it let WebSockets through?";
    this.close(
      this.error ?? new PierError("unreachable", `Could not open a WebSocket to ${this.address.base}. ${cause}`),
    );
  }

  private dial(): void {
    clearTimeout(this.retryTimer);
    this.socket = this.open();
  }

  private open(): MessageSocket {
    const { token } = this.address;
    const greeting = (): { name: string | undefined; client: string } => ({
      name: this.listener.name(),
      client: this.client,
    });
    const socket: MessageSocket = new MessageSocket(this.address, greeting, this.Socket, {
      opened: () => {
        if (socket === this.socket) this.listener.opened();
      },
      message: (message) => {
        if (socket === this.second) this.changeToSecond();
        // A listener may have closed the client at that change.
        if (socket === this.socket) this.heard(message);
      },
      doubt: (isInDoubt) => {
        if (socket === this.socket && this.status === "live") this.doubt(isInDoubt);
      },
      ended: (ending) => {
        if (socket === this.second) return this.secondFailed();
        // If this client has rotated the token since it dialled, a refusal of the old token is not fatal.
        this.ended(token === this.address.token ? ending : { ...ending, fatal: undefined });
      },
    });
    return socket;
  }

  /**
   * A slow socket that is sound answers its ping before a new one can get through its handshake, so it is kept. The
   * exception is a ping that waits behind a long upload, and a new socket would have to begin that upload again.
   */
  private doubt(isInDoubt: boolean): void {
    this.dropSecond();
    if (isInDoubt && !this.listener.isUploading()) this.second = this.open();
  }

  private changeToSecond(): void {
    this.socket?.drop();
    [this.socket, this.second] = [this.second, undefined];
    this.become("reconnecting");
  }

  private secondFailed(): void {
    this.second = undefined;
    this.socket?.giveLastChance();
  }

  private dropSecond(): void {
    this.second?.drop();
    this.second = undefined;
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
    this.blockedUpgrades = 0;
    this.liveSince = Date.now();
    this.become("live");
  }

  private ended({ opened, fatal }: Ending): void {
    this.socket = undefined;
    this.dropSecond();
    if (fatal) {
      this.close(fatal);
      return;
    }
    if (!opened) void this.askWhy();
    if (this.status === "live" && Date.now() - this.liveSince >= STABLE_MS) this.failures = 0;

    // Wait a random part of the interval, so that many clients do not all reconnect at once.
    const interval = Math.min(FIRST_BACKOFF_MS * 2 ** this.failures++, MAX_BACKOFF_MS);
    this.retryTimer = setTimeout(() => this.dial(), interval * Math.random());
    if (this.status === "live") this.become("reconnecting");
  }

  /**
   * A browser is not told why an upgrade failed, so this asks the same endpoint over HTTP. Only a 401 stops the
   * attempts to reconnect.
   */
  private async askWhy(): Promise<void> {
    try {
      const signal = AbortSignal.any([this.closing.signal, AbortSignal.timeout(INQUIRY_TIMEOUT_MS)]);
      await request(this.address, "ws?check", { signal });
      // The first failure is not reported, because the server may have started just after the upgrade was tried.
      this.report(++this.blockedUpgrades > 1 ? noWebSockets(this.address) : undefined);
    } catch (refusal) {
      if (!(refusal instanceof PierError)) throw refusal;
      this.blockedUpgrades = 0;
      if (refusal.code === "unauthorized") this.close(refusal);
      else this.report(refusal);
    }
  }

  private report(problem: PierError | undefined): void {
    if (this.status === "live" || this.status === "closed") return;
    this.error = problem;
    if (problem) this.listener.failed(problem);
  }

  private woke(): void {
    if (this.status === "live") {
      this.socket?.probe();
      return;
    }
    // An attempt that began on the old network may hang.
    this.socket?.drop();
    this.failures = 0;
    this.dial();
  }

  private become(status: Status): void {
    this.status = status;
    this.listener.statusChanged();
  }
}

function noWebSockets({ base }: Address): PierError {
  const cause = "Most likely a proxy before it does not pass WebSockets on; it must forward the Upgrade header.";
  return new PierError(
    "unreachable",
    `The server at ${base} answers, but a WebSocket to it cannot be opened. ${cause}`,
  );
}
