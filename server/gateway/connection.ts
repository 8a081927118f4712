/** One client's conversation with the server, from its `hello` to its close. */

import { Compile } from "typebox/compile";
import { CLOSE_CODES, PierError } from "../../protocol/errors.ts";
import { encodeFrame, FrameReader } from "../../protocol/frames.ts";
import { HELLO, PROTOCOL, VERSION } from "../../protocol/handshake.ts";
import { LIMITS, TIMING } from "../../protocol/limits.ts";
import { ClientMessage, type Request, type ServerMessage } from "../../protocol/messages.ts";
import type { Cancel } from "../session/environment.ts";
import type { Sessions } from "../session/sessions.ts";
import { Attachments } from "./attachments.ts";
import { execute } from "./commands.ts";

const clientMessage = Compile(ClientMessage);

/** All that a connection needs of a WebSocket. */
export interface Socket {
  send(bytes: Uint8Array): void;
  close(code: number, reason: string): void;
}

export class Connection {
  private stage: "greeting" | "open" | "closed" = "greeting";
  private readonly reader = new FrameReader(LIMITS.helloBytes);
  private readonly attachments: Attachments;
  private readonly inFlight = new Set<number>();
  private readonly cancelHelloTimeout: Cancel;

  constructor(
    private readonly sessions: Sessions,
    private readonly socket: Socket,
  ) {
    this.attachments = new Attachments(sessions, (frames) => socket.send(frames));
    this.cancelHelloTimeout = sessions.environment.clock.after(TIMING.helloMs, () => {
      this.fail(new PierError("timeout", `No hello came within ${TIMING.helloMs / 1000} seconds.`));
    });
  }

  receive(bytes: Uint8Array): void {
    if (this.stage === "closed") return;
    try {
      for (const message of this.reader.read(bytes)) this.handle(message);
    } catch (error) {
      this.fail(this.expected(error));
    }
  }

  /** Names the reason to the client and closes this connection alone. */
  fail({ code, message }: PierError): void {
    if (this.stage === "closed") return;
    this.send({ type: "error", code, message });
    this.closed();
    this.socket.close(CLOSE_CODES[code as keyof typeof CLOSE_CODES] ?? CLOSE_CODES.internal, code);
  }

  /** Commands that are under way go on. Only their answers are lost. */
  closed(): void {
    this.stage = "closed";
    this.cancelHelloTimeout();
    this.attachments.clear();
  }

  private handle(message: unknown): void {
    if (!clientMessage.Check(message)) {
      const forms = "{type: hello, protocol, version}, {type: request, id, command, params} or {type: ping}";
      throw new PierError("malformed_frame", `The frame is not a message of this protocol. Send ${forms}.`);
    }
    if ((message.type === "hello") !== (this.stage === "greeting")) {
      throw new PierError("out_of_order", "Send hello first, and only once.");
    }

    if (message.type === "hello") this.greet(message.protocol, message.version);
    else if (message.type === "ping") this.send({ type: "heartbeat", attachments: this.attachments.standings });
    else this.accept(message);
  }

  private greet(protocol: string, version: number): void {
    if (protocol !== PROTOCOL || version !== VERSION) {
      throw new PierError("unsupported_version", `This server speaks protocol "${PROTOCOL}", version ${VERSION}.`);
    }
    this.stage = "open";
    this.cancelHelloTimeout();
    this.reader.limit = LIMITS.frameBytes;
    this.send(HELLO);
  }

  private accept(request: Request): void {
    if (this.inFlight.has(request.id)) {
      throw new PierError("out_of_order", `Request ${request.id} is still under way. Give each request its own id.`);
    }
    this.inFlight.add(request.id);
    void this.answer(request);
  }

  private async answer({ id, command, params = {} }: Request): Promise<void> {
    try {
      const result = await execute({ sessions: this.sessions, attachments: this.attachments }, command, params);
      this.send({ type: "response", id, result });
    } catch (error) {
      const { code, message } = this.expected(error);
      this.send({ type: "response", id, error: { code, message } });
    } finally {
      this.inFlight.delete(id);
    }
  }

  /** Anything but a PierError is a fault of the server's. Its details are for the log, not for the client. */
  private expected(error: unknown): PierError {
    if (error instanceof PierError) return error;
    this.sessions.environment.log.error({ err: error }, "a request failed");
    return new PierError("internal", "The server failed unexpectedly. Its log has the details.");
  }

  private send(message: ServerMessage): void {
    if (this.stage !== "closed") this.socket.send(encodeFrame(message));
  }
}
