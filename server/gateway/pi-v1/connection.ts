/** One client of pi's protocol version 1. Sessions treat it as an ordinary viewer, and its frames are translated. */

import { PierError } from "../../../protocol/errors.ts";
import { encodeFrame, FrameReader } from "../../../protocol/frames.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { ServerMessage } from "../../../protocol/messages.ts";
import type { SessionSummary, Snapshot } from "../../../protocol/snapshot.ts";
import { assertCanIn } from "../../access/can.ts";
import type { Principal } from "../../access/principal.ts";
import type { Caller, Services } from "../../commands/caller.ts";
import { call } from "../../commands/dispatch.ts";
import { TABLE } from "../../commands/table/index.ts";
import { readValue } from "../../commands/values.ts";
import { nextTurn } from "../../common/clock.ts";
import { newId } from "../../common/ids.ts";
import { Attachments } from "../socket/attachments.ts";
import { BaseConnection, notBinary, type Socket } from "../socket/base-connection.ts";
import { requestReader } from "../socket/decode.ts";
import { listModels, listSessions, toMetadata } from "./catalogue.ts";
import { type Command, PI_VERSION, readMessage, toPiError } from "./messages.ts";
import { Mirror } from "./mirror.ts";

const HELLO_MS = 5000;
const SERVER_ID = newId();

type Respond = (result: object) => void;

interface Watched {
  mirror: Mirror;
  /** How many requests for this session are still waiting for an answer. */
  owed: number;
  gone: PromiseWithResolvers<never>;
}

export class PiV1Connection extends BaseConnection {
  private readonly reader = requestReader(this.principal);
  private readonly ownFrames = new FrameReader();
  private readonly caller: Caller & { attachments: Attachments };
  private readonly watched = new Map<string, Watched>();
  /** Requests are begun in order, after the greeting. */
  private turn = Promise.resolve();
  private models: object[] = [];
  private listed = { revision: 0, names: "" };

  constructor(services: Services, principal: Principal, socket: Socket) {
    super(services, principal, socket);
    const { sender } = this;
    const attachments = new Attachments(services, principal, {
      get congested(): boolean {
        return sender.congested;
      },
      whenDrained: (action) => sender.whenDrained(action),
      send: (frames) => {
        for (const message of this.ownFrames.read(frames)) this.translate(message as ServerMessage);
      },
    });
    this.caller = { services, principal, attachments, actor: attachments.actor };
    this.begin(HELLO_MS);
  }

  protected *read(bytes: Uint8Array, isBinary: boolean): Iterable<number> {
    if (!isBinary) throw notBinary();
    for (const value of this.reader.read(bytes)) {
      const message = readMessage(value);
      if ((message.type === "hello") !== (this.stage === "greeting")) {
        throw new PierError("out_of_order", "Send hello first, and only once.");
      }
      if (message.type === "hello") this.greet(message.version);
      else this.accept(message.id, message.request);
      yield this.reader.lastBytes;
    }
  }

  protected sendCloseReason(reason: PierError): void {
    this.send({ type: "hello_error", error: toPiError(reason) });
  }

  protected leave(): void {
    this.caller.attachments.clear();
  }

  private greet(version: number): void {
    if (version !== PI_VERSION)
      throw new PierError("unsupported_version", `This endpoint speaks version ${PI_VERSION}.`);
    this.greeted();
    this.reader.limit = LIMITS.frameBytes;
    const welcome = async (): Promise<void> => {
      this.models = await listModels(this.caller);
      // `sendList` sends the server's greeting, together with the first list.
      if (this.stage === "open") await call(this.caller, "watchList", { watch: true });
    };
    this.turn = welcome().catch((error: unknown) => this.fail(this.forClient(error)));
  }

  private accept(id: string, request: Command): void {
    if (this.rateLimit.isUnderWay(id)) throw new PierError("out_of_order", "Give each request its own id.");
    const refuse = (error: unknown): void =>
      this.send({ type: "response", id, ok: false, error: toPiError(this.forClient(error)) });
    const respond: Respond = (result) =>
      this.send({ type: "response", id, ok: true, result: { command: request.command, ...result } });
    if (!this.admits(id, this.reader.lastBytes, false, refuse)) return;

    const begun = this.turn.then(async () => {
      await this.sender.drained();
      return this.stage === "open" ? this.perform(request, respond) : undefined;
    });
    this.turn = Promise.allSettled([begun]).then(nextTurn);
    begun
      .then((rest) => rest?.answered)
      .catch(refuse)
      .finally(() => this.rateLimit.end(id));
  }

  /** Resolves when the next request can be begun, which may be before this one is answered. */
  private async perform(request: Command, respond: Respond): Promise<{ answered: Promise<void> } | undefined> {
    const { caller } = this;
    if (request.command === "list") return void respond({ sessions: await listSessions(caller) });
    if (request.command === "create") {
      const { cwd, name, model, thinkingLevel } = request;
      const options = { cwd, name, thinkingLevel, model: model && `${model.provider}/${model.id}` };
      return void (await this.attach((await call(caller, "create", options)).session, respond));
    }

    const { sessionId: session } = request;
    if (request.command === "attach") return void (await this.attach(session, respond));
    const watched = this.watched.get(session);
    if (request.command === "detach") {
      if (watched) watched.mirror.attached = false;
      this.release(session);
      return void respond({ sessionId: session });
    }
    if (!watched?.mirror.attached) throw new PierError("invalid_request", "Attach the session first.");

    const revision = await this.change(request);
    const ready = (state: Snapshot): boolean =>
      state.revision >= revision && (request.command !== "prompt" || !state.run);
    return { answered: this.answerWhen(session, watched, ready, respond) };
  }

  /** Resolves with the revision that shows the change. */
  private async change(
    request: Exclude<Command, { command: "list" | "create" | "attach" | "detach" }>,
  ): Promise<number> {
    const { caller } = this;
    const { sessionId: session } = request;
    switch (request.command) {
      case "prompt":
      case "steer":
        return (await call(caller, request.command, { session, text: request.text })).revision;
      case "abort": {
        await assertCanIn(caller.principal, TABLE.abort, session);
        const { run, revision } = (await call(caller, "read", { session })).snapshot;
        return run ? (await call(caller, "abort", { session, run })).revision : revision;
      }
      case "set_model":
        return (await call(caller, "setModel", { session, model: `${request.model.provider}/${request.model.id}` }))
          .revision;
      case "set_thinking":
        return (await call(caller, "setThinkingLevel", { session, level: request.thinkingLevel })).revision;
    }
  }

  private async attach(session: string, respond: Respond): Promise<void> {
    const { createdAt } = await call(this.caller, "header", { session });
    if (this.stage === "closed") return;
    const watched = this.watched.get(session) ?? this.watch(session, Math.max(0, createdAt));
    try {
      const { revision } = await call(this.caller, "attach", { session });
      watched.mirror.attached = true;
      await this.answerWhen(session, watched, (state) => state.revision >= revision, respond);
    } finally {
      this.release(session);
    }
  }

  private watch(session: string, createdAt: number): Watched {
    const mirror = new Mirror(session, createdAt, {
      now: () => this.clock.now(),
      read: ({ id }) => readValue(this.caller, session, id),
      sendEvent: (event) => this.send({ type: "event", event }),
      failed: (error) => this.watched.has(session) && this.fail(this.forClient(error)),
    });
    const watched = { mirror, owed: 0, gone: Promise.withResolvers<never>() };
    watched.gone.promise.catch(() => {});
    this.watched.set(session, watched);
    return watched;
  }

  private async answerWhen(
    session: string,
    watched: Watched,
    ready: (state: Snapshot) => boolean,
    respond: Respond,
  ): Promise<void> {
    watched.owed++;
    const answered = new Promise<void>((resolve) => {
      watched.mirror.when(ready, (snapshot) => resolve(respond({ session: snapshot })));
    });
    await Promise.race([answered, watched.gone.promise]);
    watched.owed--;
    this.release(session);
  }

  private release(session: string): void {
    const watched = this.watched.get(session);
    if (!watched || watched.mirror.attached || watched.owed > 0) return;
    this.watched.delete(session);
    this.caller.attachments.detach(session);
  }

  private translate(message: ServerMessage): void {
    switch (message.type) {
      case "snapshot":
        this.watched.get(message.snapshot.session)?.mirror.applySnapshot(message);
        break;
      case "append":
      case "tail":
        this.watched.get(message.session)?.mirror.applyProgress(message);
        break;
      case "sessions":
        this.sendList(message.sessions);
        break;
      case "deleted":
        this.watched.get(message.session)?.gone.reject(new PierError("not_found", "The session was deleted."));
        this.watched.delete(message.session);
        this.send({ type: "event", event: { type: "session_removed", sessionId: message.session } });
        break;
    }
  }

  /** Sends nothing if only the order or the times have changed, since each list repeats every model. */
  private sendList(sessions: SessionSummary[]): void {
    const names = JSON.stringify(sessions.map(({ id, name, cwd }) => [id, name, cwd]).sort());
    if (names === this.listed.names) return;
    const revision = this.listed.revision + 1;
    this.listed = { revision, names };

    const lists = { sessions: sessions.map(toMetadata), models: this.models };
    const snapshot = { serverId: SERVER_ID, protocolVersion: PI_VERSION, revision, ...lists };
    if (revision > 1) this.send({ type: "event", event: { type: "server_snapshot", snapshot } });
    else this.send({ type: "hello", version: PI_VERSION, connectionId: this.caller.attachments.id, snapshot });
  }

  private send(message: object): void {
    this.sender.send(encodeFrame(message));
  }
}
