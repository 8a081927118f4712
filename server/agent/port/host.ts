/** The server, as an agent or a job sees it through the port. */

import type { Answer, Question } from "../../../protocol/dialogs.ts";
import { type ErrorCode, PierError } from "../../../protocol/errors.ts";
import { inBatches } from "../../common/batches.ts";
import { nextTurn } from "../../common/clock.ts";
import type { NewEntry } from "../../common/entries.ts";
import { entriesIn } from "../../common/packs/entry-json.ts";
import type { DisplayEvent, LiveEvent } from "../../common/port/display.ts";
import { Endpoint, type Handlers } from "../../common/port/endpoint.ts";
import type { Failure } from "../../common/port/envelopes.ts";
import { type AgentEvent, type FromAgent, SERVER_REQUESTS, type ServerRequests } from "../../common/port/from-agent.ts";
import { readAhead } from "../../common/port/read-ahead.ts";
import { AGENT_REQUESTS, type AgentRequests, type Policy } from "../../common/port/to-agent.ts";
import { PortRelay } from "./relay.ts";
import { ReplyGatherer } from "./reply-gatherer.ts";

/** The entries of one message. */
const BATCH_SIZE = { count: 1000, length: 256 * 1024 };

export class Host {
  /** The strictest policy applies until the server sends the real one. */
  policy: Policy = { approvals: "ask", allowedTools: [], capped: true, listened: false, gatherMs: 0 };
  readonly endpoint: Endpoint<ServerRequests, AgentRequests>;
  readonly relay: PortRelay;
  readonly send: (message: FromAgent) => void;

  /** @param put Puts a message on the port. */
  constructor(put: (message: FromAgent) => void, handlers: Partial<Handlers<AgentRequests>>) {
    const gatherer = new ReplyGatherer(put);
    const send = (message: FromAgent): void => gatherer.send(message, this.policy.gatherMs);
    this.send = send;
    const toError = ({ code, message }: Failure): Error =>
      code ? new PierError(code as ErrorCode, message) : new Error(message);
    this.endpoint = new Endpoint({ send, own: SERVER_REQUESTS, theirs: AGENT_REQUESTS, handlers, toError });
    this.relay = new PortRelay(this.endpoint);
  }

  needsApproval(tool: string): boolean {
    return this.policy.approvals === "ask" && !this.policy.allowedTools.includes(tool);
  }

  show(event: LiveEvent): void {
    this.send({ type: "progress", event });
  }

  display(event: DisplayEvent): void {
    this.send({ type: "display", event });
  }

  /** @param unstored True if the event reports an entry that the next commit will hold. */
  emit(event: AgentEvent, unstored = false): void {
    if (this.policy.listened) this.send({ type: "event", event, unstored });
  }

  /** @param signal Aborting it withdraws the question, and the answer is then `cancelled`. */
  async ask(question: Question, signal: AbortSignal | undefined): Promise<Answer> {
    return signal?.aborted ? { cancelled: true } : this.endpoint.request("ask", { question }, signal);
  }

  /** If the session's directory has gone, this rejects and the server stops the run. */
  checkDirectory(): Promise<void> {
    return this.endpoint.request("checkDirectory", {});
  }

  readEntries(stream: number): AsyncIterable<string[]> {
    const packs = readAhead(() => this.endpoint.request("readPacks", { stream }));
    return entriesIn(packs, (value, offset) => this.endpoint.request("readChunk", { stream, value, offset }));
  }

  readBytes(stream: number): AsyncIterable<Uint8Array> {
    return readAhead(() => this.endpoint.request("readBytes", { stream }));
  }

  async writeText(stream: number, pieces: string[]): Promise<void> {
    for (const text of pieces) await this.endpoint.request("writeText", { stream, text });
  }

  async writeEntries(stream: number, all: Iterable<NewEntry>): Promise<void> {
    for (const entries of inBatches(all, ({ json }) => json.length, BATCH_SIZE)) {
      await this.endpoint.request("writeEntries", { stream, entries });
      // In one process the answer comes in the same turn, so other sessions would wait for all the batches.
      await nextTurn();
    }
  }
}
