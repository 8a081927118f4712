/** One client of pi's RPC. Its commands are begun in the order in which they came. */

import pLimit from "p-limit";
import Type from "typebox";
import { Answer, type Dialog } from "../../../protocol/dialogs.ts";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { encodeText } from "../../../protocol/text.ts";
import type { Pass } from "../../access/pass.ts";
import type { Happening } from "../../session/happenings.ts";
import type { Caller, Services } from "../caller.ts";
import { Conversation, type Socket } from "../conversation.ts";
import { call } from "../dispatch.ts";
import { checked } from "../explain.ts";
import { Feed } from "../feed.ts";
import { Outflow } from "../outflow.ts";
import { DECISIONS, displayRecord, errorRecord, Scribe, tooSlow } from "../scribe.ts";
import { RPC_COMMANDS } from "./commands.ts";
import { LineReader } from "./lines.ts";
import type { Data, Later, Link } from "./link.ts";

const { value, confirmed, cancelled } = Answer.properties;
const UiResponse = Type.Object({ id: Type.String(), value, confirmed, cancelled });

/** All that is known of a record before its command is. */
interface Envelope {
  id?: unknown;
  type?: unknown;
}

export class RpcConnection extends Conversation {
  private readonly reader = new LineReader();
  private readonly turns = pLimit(1);
  private readonly underWay = new Set<Promise<void>>();
  private readonly caller: Caller;
  /** Undefined until the first session is joined, for which every command waits. */
  private link: (Link & { feed: Feed }) | undefined;
  private scribe = new Scribe();

  /** @param socket It must send text messages. */
  constructor(services: Services, pass: Pass, socket: Socket, session: string, name: string | undefined) {
    super(services, pass, socket, new Outflow(socket, Number.POSITIVE_INFINITY));
    this.caller = { services, pass, actor: pass.actor(name) };
    this.greeted();
    this.turns(() => this.moveTo(session)).catch((error: unknown) => this.fail(this.expected(error)));
    this.begin();
  }

  /** Binary messages are a byte stream, which an empty one ends. A text message holds whole records. */
  protected read(bytes: Uint8Array, isBinary: boolean): void {
    const ends = isBinary && bytes.length === 0;
    for (const line of this.reader.read(bytes, ends || !isBinary)) {
      if (this.stage === "open") this.accept(line);
    }
    if (ends) void Promise.all(this.underWay).then(() => this.finish());
  }

  protected sendFarewell(reason: PierError): void {
    this.outflow.send(encodeText(`${errorRecord(reason)}\n`));
  }

  protected leave(): void {
    this.link?.feed.close();
  }

  private finish(): void {
    this.closed();
    this.socket.close(1000, "");
  }

  private async moveTo(session: string): Promise<void> {
    const feed = await Feed.open(this.caller, session, (happening) => this.hear(happening));
    this.link?.feed.close();
    this.scribe = new Scribe();
    this.link ??= {
      ...this.caller,
      feed,
      shellIds: new Map(),
      lastShell: undefined,
      shellAborts: 0,
      moveTo: (to) => this.moveTo(to),
    };
    this.link.feed = feed;
    if (this.stage === "closed") feed.close();
    // pi starts its extensions with the session. If they cannot start, the first command that needs them says why.
    else if (this.pass.access.role !== "viewer") await call(this.caller, "commands", { session }).catch(() => {});
  }

  private hear(happening: Happening): void {
    if (happening.type === "over") this.fail(new PierError(happening.code, happening.message));
    else if (happening.type === "displayed") this.send(displayRecord(happening.event));
    else if (happening.type === "record" && happening.kind === "bash_execution_update")
      this.sendShellOutput(happening.json);
    else this.send(this.scribe.write(happening));
  }

  private sendShellOutput(json: string): void {
    const update = JSON.parse(json) as { id: string };
    this.send(JSON.stringify({ ...update, id: this.link?.shellIds.get(update.id) }));
  }

  private accept(line: string): void {
    const [record, flaw] = parse(line);
    const ticket = Symbol();
    if (!this.admits(ticket, line.length, false, (reason) => this.refuse(record, reason))) return;
    const work = (flaw ? Promise.reject(flaw) : this.perform(record))
      .catch((error: unknown) => this.refuse(record, error))
      .finally(() => {
        this.quota.end(ticket);
        this.underWay.delete(work);
      });
    this.underWay.add(work);
  }

  private async perform(record: Envelope): Promise<void> {
    // Out of turn, since the command that has the turn may be waiting for it.
    if (record.type === "extension_ui_response") return this.answerDialog(record);
    const later = await this.turns(async () => {
      await this.outflow.drained();
      const outcome = await this.run(record);
      return typeof outcome === "object" ? outcome : this.respond(record, outcome);
    });
    if (later) this.respond(record, await later.later);
  }

  private run(record: Envelope): Promise<Data | Later> {
    const command = RPC_COMMANDS.get(String(record.type));
    if (!command) throw new PierError("unknown_command", `Unknown command: ${String(record.type).slice(0, 100)}`);
    if (!this.link) throw new PierError("closed", "The connection is closed.");
    return command.run(
      this.link,
      checked(command.schema, record, String(record.type)) as never,
      this.link.feed.session,
    );
  }

  private async answerDialog(record: Envelope): Promise<void> {
    const { id, value, confirmed, cancelled } = checked(UiResponse, record, "extension_ui_response");
    const session = this.link?.feed.session ?? "";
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
    const error = this.expected(reason).message;
    this.send(JSON.stringify({ id, type: "response", command: type, success: false, error }));
  }

  private send(json: string | undefined): void {
    if (json === undefined) return;
    if (this.outflow.tooFarBehind) this.fail(tooSlow());
    else this.outflow.send(Buffer.from(`${json}\n`));
  }
}

function parse(line: string): [record: Envelope, flaw?: PierError] {
  try {
    const record = JSON.parse(line) as Envelope | null;
    if (typeof record?.type !== "string") throw new Error("a command is an object with a type");
    if (typeof record.id === "object" && record.id !== null) throw new Error("an id is a string");
    return [record];
  } catch (error) {
    return [{ type: "parse" }, new PierError("invalid_request", `Failed to parse command: ${messageOf(error)}`)];
  }
}

/** Whatever is not one of the options that allow a call denies it. */
function toAnswer(dialog: Dialog | undefined, given: Answer): Answer {
  if (dialog?.kind !== "approval" || given.cancelled) return given;
  return { decision: Object.entries(DECISIONS).find(([option]) => option === given.value)?.[1] ?? "deny" };
}
