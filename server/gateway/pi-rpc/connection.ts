/** One client of pi's RPC. Its commands are begun in the order in which they came. */

import pLimit from "p-limit";
import Type from "typebox";
import { LineSplitter } from "../../../local/lines.ts";
import { Answer, type Dialog } from "../../../protocol/dialogs.ts";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { encodeText } from "../../../protocol/text.ts";
import { can } from "../../access/can.ts";
import type { Principal } from "../../access/principal.ts";
import type { Caller, Services } from "../../commands/caller.ts";
import { call } from "../../commands/dispatch.ts";
import { inGuestTurn } from "../../commands/guest-turns.ts";
import { TABLE } from "../../commands/table/index.ts";
import { nextTurn } from "../../common/clock.ts";
import type { SessionEvent } from "../../common/session-events.ts";
import { checked } from "../../common/validate.ts";
import { EventSubscription } from "../event-subscription.ts";
import { DECISIONS, displayRecord, errorRecord, PiRecordWriter, tooSlow } from "../pi-records.ts";
import { BaseConnection, type Socket } from "../socket/base-connection.ts";
import { parseJson } from "../socket/decode.ts";
import { Sender } from "../socket/sender.ts";
import { RPC_COMMANDS } from "./commands.ts";
import type { Data, Later, Link, Long } from "./link.ts";

const { value, confirmed, cancelled } = Answer.properties;
const UiResponse = Type.Object({ id: Type.String(), value, confirmed, cancelled });

const utf8 = new TextDecoder();

/** What is known about a record before it is checked against its command's schema. */
interface Envelope {
  id?: unknown;
  type?: unknown;
}

export class RpcConnection extends BaseConnection {
  private readonly lines = new LineSplitter(checkRecordLength);
  private readonly turns = pLimit(1);
  private readonly underWay = new Set<Promise<void>>();
  private readonly caller: Caller;
  /** Undefined until the connection has joined its first session. Every command waits for that. */
  private link: (Link & { subscription: EventSubscription }) | undefined;
  /** The subscription that was last begun. Open dialogs are sent through it before it is complete. */
  private subscribing: Promise<EventSubscription> | undefined;
  private recordWriter = new PiRecordWriter();

  /** @param socket Must be set to send text messages. */
  constructor(services: Services, principal: Principal, socket: Socket, session: string, name: string | undefined) {
    super(services, principal, socket, new Sender(socket, Number.POSITIVE_INFINITY));
    this.caller = { services, principal, actor: principal.actor(name) };
    this.greeted();
    this.turns(() => this.moveTo(session)).catch((error: unknown) => this.fail(this.forClient(error)));
    this.begin();
  }

  /** Binary messages form a byte stream, and an empty binary message ends it. A text message holds whole records. */
  protected *read(bytes: Uint8Array, isBinary: boolean): Iterable<number> {
    const ends = isBinary && bytes.length === 0;
    for (const line of this.lines.push(bytes)) yield* this.readLine(line);
    if (ends || !isBinary) yield* this.readLine(this.lines.take());
    if (ends) void Promise.all(this.underWay).then(() => this.finish());
  }

  protected sendCloseReason(reason: PierError): void {
    this.sender.send(encodeText(`${errorRecord(reason)}\n`));
  }

  protected leave(): void {
    this.link?.subscription.close();
  }

  private finish(): void {
    this.closed();
    this.socket.close(1000, "");
  }

  private async moveTo(session: string): Promise<void> {
    this.subscribing = EventSubscription.open(this.caller, session, (event) => this.onEvent(event));
    const subscription = await this.subscribing;
    this.link?.subscription.close();
    this.recordWriter = new PiRecordWriter();
    this.link ??= {
      ...this.caller,
      subscription,
      shellIds: new Map(),
      lastShell: undefined,
      shellAborts: 0,
      moveTo: (to) => this.moveTo(to),
    };
    this.link.subscription = subscription;
    if (this.stage === "closed") subscription.close();
    // pi starts its extensions with the session. If they cannot start, the first command that needs them says why.
    else if (can(this.principal, TABLE.commands, session))
      await call(this.caller, "commands", { session }).catch(() => {});
  }

  private onEvent(event: SessionEvent): void {
    if (event.type === "over") this.fail(new PierError(event.code, event.message));
    else if (event.type === "displayed") this.send(displayRecord(event.event));
    else if (event.type === "record" && event.kind === "bash_execution_update") this.sendShellOutput(event.json);
    else this.send(this.recordWriter.write(event));
  }

  private sendShellOutput(json: string): void {
    const update = JSON.parse(json) as { id: string };
    this.send(JSON.stringify({ ...update, id: this.link?.shellIds.get(update.id) }));
  }

  private *readLine(bytes: Uint8Array): Iterable<number> {
    const line = utf8.decode(bytes);
    // Yield before parsing, so that a long line is decoded in one turn of the event loop and parsed in another.
    yield line.length;
    if (line.trim() !== "") this.accept(line);
  }

  private accept(line: string): void {
    const [record, flaw] = parse(line, this.principal);
    const ticket = Symbol();
    if (!this.admits(ticket, line.length, false, (reason) => this.refuse(record, reason))) return;
    const work = (flaw ? Promise.reject(flaw) : this.perform(record))
      .catch((error: unknown) => this.refuse(record, error))
      .finally(() => {
        this.rateLimit.end(ticket);
        this.underWay.delete(work);
      });
    this.underWay.add(work);
  }

  private async perform(record: Envelope): Promise<void> {
    // An answer to a dialog skips the queue, since the running command may be waiting for that answer.
    if (record.type === "extension_ui_response") return this.answerDialog(record);
    const turn = this.turns(async () => {
      await this.sender.drained();
      const outcome = await this.run(record);
      if (typeof outcome !== "object") return this.respond(record, outcome);
      return "later" in outcome ? outcome : this.respondAtLength(record, outcome);
    });
    void this.turns(nextTurn);
    const later = await turn;
    if (later) this.respond(record, await later.later);
  }

  /** A long answer stays in memory until it is read, so the guests of one session get long answers one at a time. */
  private async respondAtLength({ id, type }: Envelope, { long }: Long): Promise<undefined> {
    const answer = async (): Promise<void> => {
      if (this.stage === "closed") return;
      const start = JSON.stringify({ id, type: "response", command: type, success: true }).slice(0, -1);
      const fragments = await toBytes([start, ',"data":', ...(await long()), "}\n"]);
      this.sender.sendAsOne(fragments);
      await this.sender.flushed();
    };
    await inGuestTurn(this.principal, "long answer", answer);
  }

  private run(record: Envelope): Promise<Data | Later | Long> {
    const command = RPC_COMMANDS.get(String(record.type));
    if (!command) throw new PierError("unknown_command", `Unknown command: ${String(record.type).slice(0, 100)}`);
    if (!this.link) throw new PierError("closed", "The connection is closed.");
    return command.run(
      this.link,
      checked(command.schema, record, String(record.type)) as never,
      this.link.subscription.session,
    );
  }

  private async answerDialog(record: Envelope): Promise<void> {
    const { id, value, confirmed, cancelled } = checked(UiResponse, record, "extension_ui_response");
    await this.subscribing?.catch(() => {});
    const session = this.link?.subscription.session ?? "";
    const { dialogs } = (await call(this.caller, "read", { session })).snapshot;
    const answer = toAnswer(
      dialogs.find((dialog) => dialog.id === id),
      { value, confirmed, cancelled },
    );
    await call(this.caller, "answer", { session, dialog: id, answer }).catch((error: unknown) => {
      // pi, too, ignores an answer that comes late.
      const late = error instanceof PierError && (error.code === "not_found" || error.code === "already_answered");
      if (!late) throw error;
    });
  }

  private respond({ id, type }: Envelope, data: Data): undefined {
    const response = JSON.stringify({ id, type: "response", command: type, success: true });
    this.send(data === undefined ? response : `${response.slice(0, -1)},"data":${data}}`);
  }

  private refuse({ id, type }: Envelope, reason: unknown): void {
    const error = this.forClient(reason).message;
    this.send(JSON.stringify({ id, type: "response", command: type, success: false, error }));
  }

  private send(json: string | undefined): void {
    if (json === undefined) return;
    if (this.sender.tooFarBehind) this.fail(tooSlow());
    else this.sender.send(Buffer.from(`${json}\n`));
  }
}

async function toBytes(pieces: string[]): Promise<Uint8Array[]> {
  const fragments: Uint8Array[] = [];
  for (const piece of pieces) {
    fragments.push(Buffer.from(piece));
    if (piece.length > LIMITS.chunkBytes) await nextTurn();
  }
  return fragments;
}

function parse(line: string, { only, nonAdmin }: Principal): [record: Envelope, flaw?: PierError] {
  try {
    // pi ignores unknown fields, so an admin's programs may send any number of them. Everybody else is limited.
    const record = (only === undefined && !nonAdmin ? JSON.parse(line) : parseJson(line)) as Envelope | null;
    if (typeof record?.type !== "string") throw new Error("a command is an object with a type");
    if (typeof record.id === "object" && record.id !== null) throw new Error("an id is a string");
    return [record];
  } catch (error) {
    return [{ type: "parse" }, new PierError("invalid_request", `Failed to parse command: ${messageOf(error)}`)];
  }
}

/** For an approval, any value other than the options that allow the call counts as a denial. */
function toAnswer(dialog: Dialog | undefined, given: Answer): Answer {
  if (dialog?.kind !== "approval" || given.cancelled) return given;
  return { decision: Object.entries(DECISIONS).find(([option]) => option === given.value)?.[1] ?? "deny" };
}

function checkRecordLength(bytes: number): void {
  if (bytes <= LIMITS.frameBytes) return;
  throw new PierError("frame_too_large", `A record can have ${LIMITS.frameBytes} bytes. End each with a line feed.`);
}
