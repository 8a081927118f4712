/** One WebSocket, from its opening to its end, as a stream of messages. */

import { type ErrorCode, messageOf, PierError, shouldReconnect } from "../protocol/errors.ts";
import { encodeFrame, FrameReader, inMessages } from "../protocol/frames.ts";
import { HELLO, PROTOCOL, tokenToSubprotocol } from "../protocol/handshake.ts";
import { FLOW } from "../protocol/limits.ts";
import type { ClientMessage, ServerMessage } from "../protocol/messages.ts";
import type { Address } from "./address.ts";
import { Pulse } from "./pulse.ts";

/** As much of the standard WebSocket as is used here. The `ws` package fits too. */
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

export interface WireListener {
  message(message: ServerMessage): void;
  /** Called once, unless `drop` comes first. */
  ended(ending: Ending): void;
}

const OPEN = 1;

export class Wire {
  private readonly socket: SocketLike;
  private readonly reader = new FrameReader();
  private readonly pulse: Pulse;
  private state: "opening" | "open" | "over" = "opening";
  private received = 0;
  private acknowledged = 0;
  /** The server's last word, which comes just before it closes. */
  private farewell: PierError | undefined;

  constructor(
    { base, token }: Address,
    private readonly name: () => string | undefined,
    Socket: SocketConstructor,
    private readonly listener: WireListener,
  ) {
    this.socket = new Socket(`${base.replace(/^http/, "ws")}/ws`, [PROTOCOL, tokenToSubprotocol(token)]);
    this.socket.binaryType = "arraybuffer";
    this.socket.addEventListener("open", () => this.opened());
    this.socket.addEventListener("message", ({ data }) => this.receive(new Uint8Array(data as ArrayBuffer)));
    this.socket.addEventListener("close", ({ code }) =>
      this.end(shouldReconnect(code) ? undefined : this.refusal(code)),
    );
    this.socket.addEventListener("error", () => this.end());
    this.pulse = new Pulse({ ping: () => this.sendMessage({ type: "ping" }), dead: () => this.end() });
  }

  send(frame: Uint8Array<ArrayBuffer>): void {
    // The socket starts closing before it says so, and a browser logs an error for each message sent meanwhile.
    if (this.state !== "open" || (this.socket.readyState ?? OPEN) !== OPEN) return;
    for (const message of inMessages(frame)) this.socket.send(message);
  }

  probe(): void {
    this.pulse.probe();
  }

  /** Stops listening at once. A dead socket can take minutes to finish closing. */
  drop(): void {
    this.state = "over";
    this.pulse.stop();
    this.socket.close();
  }

  private opened(): void {
    if (this.state === "over") return;
    this.state = "open";
    this.pulse.heard();
    this.sendMessage({ ...HELLO, name: this.name() });
    this.acknowledge();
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
    this.pulse.heard();
    this.received += bytes.length;
    if (this.received - this.acknowledged >= FLOW.ackBytes) this.acknowledge();
    try {
      for (const value of this.reader.read(bytes)) {
        const message = value as ServerMessage;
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
