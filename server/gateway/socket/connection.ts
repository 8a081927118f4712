/** One client's connection in Pier's own protocol, from its `hello` to its close. */

import { Compile } from "typebox/compile";
import { CLOSE_CODES, PierError } from "../../../protocol/errors.ts";
import { encodeFrame } from "../../../protocol/frames.ts";
import { HELLO, PROTOCOL, VERSION } from "../../../protocol/handshake.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { ClientMessage, type Request, type ServerMessage } from "../../../protocol/messages.ts";
import type { Principal } from "../../access/principal.ts";
import type { Services } from "../../commands/caller.ts";
import { execute, isBulky } from "../../commands/dispatch.ts";
import { nextTurn } from "../../common/clock.ts";
import { Attachments } from "./attachments.ts";
import { BaseConnection, notBinary, type Socket } from "./base-connection.ts";
import { requestReader } from "./decode.ts";
import { isPiHello, WRONG_ENDPOINT } from "./wrong-endpoint.ts";

const clientMessage = Compile(ClientMessage);

export class Connection extends BaseConnection {
  private readonly reader = requestReader(this.principal);
  private readonly attachments: Attachments;
  /** The end of the queue of bulky requests. Each waits until the client has room for its answer. */
  private reading = Promise.resolve();
  private gotPing = false;

  constructor(services: Services, principal: Principal, socket: Socket) {
    super(services, principal, socket);
    this.attachments = new Attachments(services, principal, this.sender);
    this.begin();
  }

  protected *read(bytes: Uint8Array, isBinary: boolean): Iterable<number> {
    if (!isBinary) throw notBinary();
    for (const message of this.reader.read(bytes)) {
      if (this.stage === "greeting" && isPiHello(message)) this.redirect();
      else this.handle(message);
      yield this.reader.lastBytes;
    }
  }

  protected sendCloseReason({ code, message }: PierError): void {
    this.send({ type: "error", code, message });
  }

  protected leave(): void {
    this.attachments.clear();
  }

  /**
   * Sends a heartbeat unasked if no `ping` message came, since a long upload or a hidden tab can hold those up. The
   * browser still answers WebSocket pings then.
   */
  protected override beat(quiet: boolean): void {
    super.beat(quiet);
    if (!this.gotPing && this.stage === "open") this.sendHeartbeat();
    this.gotPing = false;
  }

  private redirect(): void {
    this.sender.send(encodeFrame(WRONG_ENDPOINT));
    this.closed();
    this.socket.close(CLOSE_CODES.unsupported_version, "unsupported_version");
  }

  private handle(message: unknown): void {
    if (!clientMessage.Check(message)) {
      const forms = "hello {protocol, version}, request {id, command, params}, ping or ack {bytes}";
      throw new PierError("malformed_frame", `The frame is not a message of this protocol. Its types are ${forms}.`);
    }
    if ((message.type === "hello") !== (this.stage === "greeting")) {
      throw new PierError("out_of_order", "Send hello first, and only once.");
    }

    if (message.type === "hello") this.greet(message);
    else if (message.type === "ack") this.sender.acknowledge(message.bytes);
    else if (message.type === "ping") this.answerPing();
    else this.accept(message);
  }

  private greet({ protocol, version, name, client, compact = false }: Extract<ClientMessage, { type: "hello" }>): void {
    if (protocol !== PROTOCOL || version !== VERSION) {
      throw new PierError("unsupported_version", `This server speaks protocol "${PROTOCOL}", version ${VERSION}.`);
    }
    this.greeted();
    this.sender.compact = compact;
    this.reader.limit = LIMITS.frameBytes;
    if (client !== undefined) this.attachments.identify(client);
    this.attachments.setName(name);
    const { id: you, actor } = this.attachments;
    const { link } = actor;
    const optional = { ...(link && { link }), ...(this.services.directAccess === false && { directAccess: false }) };
    this.send({ ...HELLO, access: this.principal.access, you, time: this.clock.now(), ...optional });
  }

  private answerPing(): void {
    this.gotPing = true;
    if (this.rateLimit.spend()) this.sendHeartbeat();
  }

  /** Skipped for a client that is behind, which has enough to read and will get a snapshot anyway. */
  private sendHeartbeat(): void {
    if (!this.sender.congested) this.send({ type: "heartbeat", attachments: this.attachments.standings });
  }

  private accept(request: Request): void {
    const { id, command } = request;
    if (this.rateLimit.isUnderWay(id)) {
      throw new PierError("out_of_order", `Request ${id} is still under way. Give each request its own id.`);
    }
    if (!this.admits(id, this.reader.lastBytes, isBulky(command), (reason) => this.refuse(id, reason))) return;
    if (isBulky(command)) this.reading = this.reading.then(() => this.answerWhenDrained(request)).then(nextTurn);
    else void this.answer(request);
  }

  private async answerWhenDrained(request: Request): Promise<void> {
    await this.sender.drained();
    if (this.stage !== "closed") await this.answer(request);
  }

  private async answer({ id, command, params = {} }: Request): Promise<void> {
    try {
      const { services, principal, attachments } = this;
      const result = await execute({ services, principal, attachments, actor: attachments.actor }, command, params);
      this.send({ type: "response", id, result });
    } catch (error) {
      this.refuse(id, error);
    } finally {
      this.rateLimit.end(id);
    }
  }

  private refuse(id: number, error: unknown): void {
    const { code, message } = this.forClient(error);
    this.send({ type: "response", id, error: { code, message } });
  }

  private send(message: ServerMessage): void {
    this.sender.send(encodeFrame(message));
  }
}
