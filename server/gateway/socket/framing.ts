/** Builds the WebSocket frame of a short broadcast once. `ws` would build it again for each socket. */

import type { Duplex } from "node:stream";
import * as ws from "ws";
import type { Socket } from "./base-connection.ts";

/** `ws` exports this, and its types leave it out. */
const { Sender } = ws as unknown as { Sender: { frame(data: Uint8Array, options: object): Uint8Array[] } };

const BINARY_OPCODE = 2;

/** `ws` writes a longer message without copying it, which saves more than framing it once would. */
const SHORT_BYTES = 4096;

/** A broadcast is sent to one socket after another, in two forms at most. So only the last two frames are worth keeping. */
let recent: { message: Uint8Array; frame: Uint8Array }[] = [];

export class FramedSocket implements Socket {
  constructor(
    private readonly socket: ws.WebSocket,
    private readonly stream: Duplex,
    private readonly kind: "text" | "binary",
  ) {}

  get bufferedAmount(): number {
    return this.socket.bufferedAmount;
  }

  /** Only a text message can be sent in fragments. */
  send(message: Uint8Array, more = false): void {
    const { socket, kind } = this;
    // A host app may have turned compression on. `ws` then queues messages, and a direct write would overtake them.
    if (kind === "text" || message.length > SHORT_BYTES || socket.extensions !== "") {
      socket.send(message, { binary: kind === "binary", fin: !more });
    } else if (socket.readyState === socket.OPEN) {
      this.stream.write(frameOf(message));
    }
  }

  pause(): void {
    this.socket.pause();
  }

  resume(): void {
    this.socket.resume();
  }

  ping(): void {
    this.socket.ping();
  }

  close(code: number, reason: string): void {
    this.socket.close(code, reason);
  }

  terminate(): void {
    this.socket.terminate();
  }
}

function frameOf(message: Uint8Array): Uint8Array {
  const known = recent.find((one) => one.message === message);
  if (known) return known.frame;
  const frame = Buffer.concat(Sender.frame(message, { fin: true, opcode: BINARY_OPCODE, mask: false }));
  recent = [{ message, frame }, ...recent.slice(0, 1)];
  return frame;
}
