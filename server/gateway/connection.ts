/** One client's conversation with the server, from its `hello` to its close. */

import { Compile } from "typebox/compile";
import { CLOSE_CODES, PierError } from "../../protocol/errors.ts";
import { encodeFrame, FrameReader } from "../../protocol/frames.ts";
import { HELLO, PROTOCOL, VERSION } from "../../protocol/handshake.ts";
import { LIMITS, TIMING } from "../../protocol/limits.ts";
import { ClientMessage, type Request, type ServerMessage } from "../../protocol/messages.ts";
import type { Pass } from "../access/pass.ts";
import type { Cancel } from "../session/environment.ts";
import { Attachments } from "./attachments.ts";
import type { Services } from "./caller.ts";
import { execute, isBulky } from "./commands.ts";
import { Outflow, type Pipe } from "./outflow.ts";
import { Quota } from "./quota.ts";
import { Watchdog } from "./watchdog.ts";

const clientMessage = Compile(ClientMessage);

/** All that a connection needs of a WebSocket. */
export interface Socket extends Pipe {
  ping(): void;
  close(code: number, reason: string): void;
  /** Ends it without a word, and frees what it has buffered. */
  terminate(): void;
}

export class Connection {
  readonly outflow: Outflow;
  readonly watchdog: Watchdog;
  private stage: "greeting" | "open" | "closed" = "greeting";
  private readonly reader = new FrameReader(LIMITS.helloBytes);
  private readonly attachments: Attachments;
  private readonly quota: Quota;
  private readonly cancelHelloTimeout: Cancel;
  /** Unset for a moment, if the pass has ended before it could be held. */
  private readonly releasePass: Cancel | undefined;
  /** The last of the requests that wait their turn for room. */
  private reading = Promise.resolve();
  private pinged = false;

  constructor(
    private readonly services: Services,
    private readonly pass: Pass,
    private readonly socket: Socket,
  ) {
    const { sessions } = services;
    const { clock } = sessions.environment;
    this.outflow = new Outflow(socket);
    this.attachments = new Attachments(sessions, pass, this.outflow);
    this.quota = new Quota(clock);
    this.watchdog = new Watchdog(clock, this.outflow, { beat: (quiet) => this.beat(quiet), dead: () => this.drop() });
    this.cancelHelloTimeout = clock.after(TIMING.helloMs, () => {
      this.fail(new PierError("timeout", `No hello came within ${TIMING.helloMs / 1000} seconds.`));
    });
    this.releasePass = pass.hold((reason) => this.fail(reason));
  }

  receive(bytes: Uint8Array): void {
    if (this.stage === "closed") return;
    this.watchdog.heard();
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
    this.releasePass?.();
    this.watchdog.stop();
    this.attachments.clear();
    this.outflow.close();
  }

  private drop(): void {
    this.closed();
    this.socket.terminate();
  }

  private handle(message: unknown): void {
    if (this.stage === "closed") return;
    if (!clientMessage.Check(message)) {
      const forms = "hello {protocol, version}, request {id, command, params}, ping or ack {bytes}";
      throw new PierError("malformed_frame", `The frame is not a message of this protocol. Its types are ${forms}.`);
    }
    if ((message.type === "hello") !== (this.stage === "greeting")) {
      throw new PierError("out_of_order", "Send hello first, and only once.");
    }

    if (message.type === "hello") this.greet(message);
    else if (message.type === "ack") this.outflow.acknowledge(message.bytes);
    else if (message.type === "ping") this.answerPing();
    else this.accept(message);
  }

  private greet({ protocol, version, name }: Extract<ClientMessage, { type: "hello" }>): void {
    if (protocol !== PROTOCOL || version !== VERSION) {
      throw new PierError("unsupported_version", `This server speaks protocol "${PROTOCOL}", version ${VERSION}.`);
    }
    this.stage = "open";
    this.cancelHelloTimeout();
    this.reader.limit = LIMITS.frameBytes;
    this.attachments.setName(name);
    const time = this.services.sessions.environment.clock.now();
    this.send({ ...HELLO, access: this.pass.access, you: this.attachments.id, time });
  }

  private answerPing(): void {
    this.pinged = true;
    if (this.quota.spend()) this.sendHeartbeat();
  }

  /** A client's pings can be held up, by a long upload or in a hidden tab. Its browser still answers the socket's. */
  private beat(quiet: boolean): void {
    if (quiet) this.socket.ping();
    if (!this.pinged && this.stage === "open") this.sendHeartbeat();
    this.pinged = false;
  }

  /** A client that is behind has enough to read, and is due a snapshot anyway. */
  private sendHeartbeat(): void {
    if (!this.outflow.congested) this.send({ type: "heartbeat", attachments: this.attachments.standings });
  }

  private accept(request: Request): void {
    const { id, command } = request;
    if (this.quota.isUnderWay(id)) {
      throw new PierError("out_of_order", `Request ${id} is still under way. Give each request its own id.`);
    }
    try {
      this.quota.begin(id, this.reader.lastBytes, isBulky(command));
    } catch (error) {
      // Refusals would pile up without bound for a client that floods and does not read.
      if (this.outflow.overflowing) this.drop();
      else this.refuse(id, error);
      return;
    }
    if (isBulky(command)) this.reading = this.reading.then(() => this.answerWhenDrained(request));
    else void this.answer(request);
  }

  private async answerWhenDrained(request: Request): Promise<void> {
    await new Promise<void>((resolve) => this.outflow.whenDrained(resolve));
    if (this.stage !== "closed") await this.answer(request);
  }

  private async answer({ id, command, params = {} }: Request): Promise<void> {
    try {
      const { services, pass, attachments } = this;
      const result = await execute({ services, pass, attachments, actor: attachments.actor }, command, params);
      this.send({ type: "response", id, result });
    } catch (error) {
      this.refuse(id, error);
    } finally {
      this.quota.end(id);
    }
  }

  private refuse(id: number, error: unknown): void {
    const { code, message } = this.expected(error);
    this.send({ type: "response", id, error: { code, message } });
  }

  /** Anything but a PierError is a fault of the server's. Its details are for the log, not for the client. */
  private expected(error: unknown): PierError {
    if (error instanceof PierError) return error;
    this.services.sessions.environment.log.error({ err: error }, "a request failed");
    return new PierError("internal", "The server failed unexpectedly. Its log has the details.");
  }

  private send(message: ServerMessage): void {
    this.outflow.send(encodeFrame(message));
  }
}
