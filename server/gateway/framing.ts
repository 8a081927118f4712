/** Writes a short broadcast's WebSocket frame once, where `ws` would write it anew for each socket. */

import type { Duplex } from "node:stream";
import * as ws from "ws";
import type { Socket } from "./conversation.ts";

/** `ws` exports this, and its types leave it out. */
const { Sender } = ws as unknown as { Sender: { frame(data: Uint8Array, options: object): Uint8Array[] } };

const BINARY_OPCODE = 2;

/** `ws` writes a longer message without copying it, which saves more than framing it once would. */
const SHORT_BYTES = 4096;

/** A broadcast is sent to one socket after another, so the last frame is the only one worth keeping. */
let last: { message: Uint8Array; frame: Uint8Array } | undefined;

export class FramedSocket implements Socket {
  constructor(
    private readonly socket: ws.WebSocket,
    private readonly stream: Duplex,
    private readonly kind: "text" | "binary",
  ) {}

  get bufferedAmount(): number {
    return this.socket.bufferedAmount;
  }

  send(message: Uint8Array): void {
    const { socket, kind } = this;
    // With compression, which a host app may have turned on, `ws` has a queue that must not be overtaken.
    if (kind === "text" || message.length > SHORT_BYTES || socket.extensions !== "") {
      socket.send(message, { binary: kind === "binary" });
    } else if (socket.readyState === socket.OPEN) {
      if (last?.message !== message) last = { message, frame: frame(message) };
      this.stream.write(last.frame);
    }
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

function frame(message: Uint8Array): Uint8Array {
  return Buffer.concat(Sender.frame(message, { fin: true, opcode: BINARY_OPCODE, mask: false }));
}
