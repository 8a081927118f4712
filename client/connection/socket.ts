/** One WebSocket, from its opening to its end, as a stream of messages. */

import { Expander } from "../../protocol/compact.ts";
import { type ErrorCode, messageOf, PierError, shouldReconnect } from "../../protocol/errors.ts";
import { encodeFrame, FrameReader, inMessages } from "../../protocol/frames.ts";
import { HELLO, PROTOCOL, tokenToSubprotocol } from "../../protocol/handshake.ts";
import { FLOW } from "../../protocol/limits.ts";
import type { ClientMessage, ServerMessage } from "../../protocol/messages.ts";
import type { Address } from "../address.ts";
import { Heartbeat } from "./heartbeat.ts";

/** The part of the standard WebSocket that the client uses. The `ws` package implements it too. */
export interface SocketLike {
  binaryType: string;
  readonly readyState?: number;
  send(data: Uint8Array<ArrayBuffer>): void;
  close(): void;
  addEventListener(type: "open" | "error", listener: () => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "close", listener: (event: { code: number }) => void): void;
}

export type SocketConstructor = new (url: string, protocols: string[]) => SocketLike;

export interface Ending {
  /** The upgrade succeeded, so the token was good. */
  opened: boolean;
  /** Set when reconnecting cannot help. */
  fatal: PierError | undefined;
}

export interface SocketListener {
  /** The `hello` has been sent. */
  opened(): void;
  message(message: ServerMessage): void;
  /** See `HeartbeatListener`. */
  doubt(isInDoubt: boolean): void;
  /** Called once, unless `drop` comes first. */
  ended(ending: Ending): void;
}

const OPEN = 1;

export class MessageSocket {
  private readonly socket: SocketLike;
  private readonly reader = new FrameReader();
  private readonly expander = new Expander();
  private readonly heartbeat: Heartbeat;
  private state: "opening" | "open" | "over" = "opening";
  private received = 0;
  private acknowledged = 0;
  /** The error that the server sends just before it closes the socket. */
  private farewell: PierError | undefined;

  constructor(
    { base, token }: Address,
    private readonly greeting: () => { name: string | undefined; client: string },
    Socket: SocketConstructor,
    private readonly listener: SocketListener,
  ) {
    this.socket = new Socket(`${base.replace(/^http/, "ws")}/ws`, [PROTOCOL, tokenToSubprotocol(token)]);
    this.socket.binaryType = "arraybuffer";
    this.socket.addEventListener("open", () => this.opened());
    this.socket.addEventListener("message", ({ data }) => this.receive(new Uint8Array(data as ArrayBuffer)));
    this.socket.addEventListener("close", ({ code }) =>
      this.end(shouldReconnect(code) ? undefined : this.refusal(code)),
    );
    this.socket.addEventListener("error", () => this.end());
    this.heartbeat = new Heartbeat({
      ping: () => this.sendMessage({ type: "ping" }),
      doubt: (isInDoubt) => listener.doubt(isInDoubt),
      dead: () => this.end(),
    });
  }

  send(frame: Uint8Array<ArrayBuffer>): void {
    // A socket starts closing before its close event fires, and a browser logs an error for each message sent
    // meanwhile.
    if (this.state !== "open" || (this.socket.readyState ?? OPEN) !== OPEN) return;
    for (const message of inMessages(frame)) this.socket.send(message);
  }

  probe(): void {
    this.heartbeat.probe();
  }

  giveLastChance(): void {
    this.heartbeat.giveLastChance();
  }

  /** Stops listening at once. A dead socket can take minutes to finish closing. */
  drop(): void {
    this.state = "over";
    this.heartbeat.stop();
    this.socket.close();
  }

  private opened(): void {
    if (this.state === "over") return;
    this.state = "open";
    this.heartbeat.heard();
    this.sendMessage({ ...HELLO, ...this.greeting(), compact: true });
    this.acknowledge();
    this.listener.opened();
  }

  private acknowledge(): void {
    this.acknowledged = this.received;
    this.sendMessage({ type: "ack", bytes: this.received });
  }

  private sendMessage(message: ClientMessage): void {
    this.send(encodeFrame(message));
  }

  private receive(bytes: Uint8Array): void {
    if (this.state !== "open") return;
    this.heartbeat.heard();
    this.received += bytes.length;
    if (this.received - this.acknowledged >= FLOW.ackBytes) this.acknowledge();
    try {
      for (const value of this.reader.read(bytes)) {
        const message = this.expander.expand(value);
        if (!message) continue;
        if (message.type === "error") this.farewell = new PierError(message.code as ErrorCode, message.message);
        else if (this.state === "open") this.listener.message(message);
      }
    } catch (cause) {
      this.end(new PierError("malformed_frame", `Could not understand the server: ${messageOf(cause)}`, { cause }));
    }
  }

  private refusal(code: number): PierError {
    return this.farewell ?? new PierError("closed", `The server ended the connection for good, with code ${code}.`);
  }

  private end(fatal?: PierError): void {
    if (this.state === "over") return;
    const opened = this.state === "open";
    this.drop();
    this.listener.ended({ opened, fatal });
  }
}
