/** One client's conversation with the server, from its `hello` to its close. */

import { Compile } from "typebox/compile";
import { CLOSE_CODES, PierError } from "../../protocol/errors.ts";
import { encodeFrame, FrameReader } from "../../protocol/frames.ts";
import { HELLO, PROTOCOL, VERSION } from "../../protocol/handshake.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { ClientMessage, type Request, type ServerMessage } from "../../protocol/messages.ts";
import type { Pass } from "../access/pass.ts";
import { Attachments } from "./attachments.ts";
import type { Services } from "./caller.ts";
import { Conversation, notBinary, type Socket } from "./conversation.ts";
import { execute, isBulky } from "./dispatch.ts";
import { isPiHello, WRONG_ENDPOINT } from "./pi-v1/messages.ts";

const clientMessage = Compile(ClientMessage);

export class Connection extends Conversation {
  private readonly reader = new FrameReader(LIMITS.helloBytes);
  private readonly attachments: Attachments;
  /** The last of the requests that wait their turn for room. */
  private reading = Promise.resolve();
  private pinged = false;

  constructor(services: Services, pass: Pass, socket: Socket) {
    super(services, pass, socket);
    this.attachments = new Attachments(services.sessions, pass, this.outflow, services.cluster?.visit);
    this.begin();
  }

  protected read(bytes: Uint8Array, isBinary: boolean): void {
    if (!isBinary) throw notBinary();
    for (const message of this.reader.read(bytes)) {
      if (this.stage === "greeting" && isPiHello(message)) this.redirect();
      else this.handle(message);
    }
  }

  protected sendFarewell({ code, message }: PierError): void {
    this.send({ type: "error", code, message });
  }

  protected leave(): void {
    this.attachments.clear();
  }

  /** A client's pings can be held up, by a long upload or in a hidden tab. Its browser still answers the socket's. */
  protected override beat(quiet: boolean): void {
    super.beat(quiet);
    if (!this.pinged && this.stage === "open") this.sendHeartbeat();
    this.pinged = false;
  }

  private redirect(): void {
    this.outflow.send(encodeFrame(WRONG_ENDPOINT));
    this.closed();
    this.socket.close(CLOSE_CODES.unsupported_version, "unsupported_version");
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
    this.greeted();
    this.reader.limit = LIMITS.frameBytes;
    this.attachments.setName(name);
    const time = this.clock.now();
    this.send({ ...HELLO, access: this.pass.access, you: this.attachments.id, time });
  }

  private answerPing(): void {
    this.pinged = true;
    if (this.quota.spend()) this.sendHeartbeat();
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
    if (!this.admits(id, this.reader.lastBytes, isBulky(command), (reason) => this.refuse(id, reason))) return;
    if (isBulky(command)) this.reading = this.reading.then(() => this.answerWhenDrained(request));
    else void this.answer(request);
  }

  private async answerWhenDrained(request: Request): Promise<void> {
    await this.outflow.drained();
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

  private send(message: ServerMessage): void {
    this.outflow.send(encodeFrame(message));
  }
}
