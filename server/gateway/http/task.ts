/** Sends a prompt, and streams the result. The run continues even if the response is closed. */

import { PierError } from "../../../protocol/errors.ts";
import type { Item } from "../../../protocol/items.ts";
import { decodeText } from "../../../protocol/text.ts";
import type { Caller } from "../../commands/caller.ts";
import { call } from "../../commands/dispatch.ts";
import { readValue } from "../../commands/values.ts";
import { forClient } from "../../common/errors.ts";
import type { SessionEvent } from "../../common/session-events.ts";
import type { Outcome } from "../../session/index.ts";
import { EventSubscription, type Matcher } from "../event-subscription.ts";
import { PiRecordWriter } from "../pi-records.ts";
import { NDJSON, type Stream } from "./stream.ts";

/**
 * @param send Stores the prompt.
 * @param respond Opens the response. It is called once the prompt is stored. A refusal before that is thrown.
 */
export async function streamTask(
  caller: Caller,
  session: string,
  send: () => Promise<{ id: string }>,
  respond: (repeated: boolean) => Stream,
): Promise<void> {
  const header = await call(caller, "header", { session });
  const subscription = await EventSubscription.open(caller, session, () => {});
  const begin = async (withheld: readonly SessionEvent[]): Promise<void> => {
    const { id } = await send();
    const repeated = !withheld.some((event) => event.type === "queued" && event.prompt === id);
    const stream = respond(repeated);
    void stream.ended.then(() => subscription.close());
    if (stream.format === NDJSON) stream.writeRecord(header.json);

    const task = new Task(caller, subscription, id, stream);
    const conclude = ({ failure }: Outcome): void =>
      failure ? stream.fail(new PierError("run_failed", failure)) : stream.end();
    (repeated ? task.replay() : task.follow())
      .then(conclude)
      .catch((error: unknown) => stream.fail(forClient(error, caller.services.log)));
  };
  await subscription.during(begin).catch((error: unknown) => {
    subscription.close();
    throw error;
  });
}

class Task {
  private readonly recordWriter = new PiRecordWriter();
  /** What must be written before any more text: nothing at first, and a blank line after each block. */
  private separator: "" | "\n\n" = "";
  private half = "";
  private wroteText = false;

  constructor(
    private readonly caller: Caller,
    private readonly subscription: EventSubscription,
    private readonly prompt: string,
    private readonly stream: Stream,
  ) {}

  async follow(): Promise<Outcome> {
    const ran = await this.subscription.until(this.relayOwnRun());
    const outcome = await this.outcome();
    this.endText();
    // If there is no outcome, the run was interrupted and has been resumed already.
    const failure = ran ? "The run was interrupted." : "The prompt was taken off the queue.";
    return outcome && (ran || outcome.failure) ? outcome : { items: [], failure };
  }

  /** For a repeated request. Past events cannot be replayed, so the messages are sent once they are all stored. */
  async replay(): Promise<Outcome> {
    while (true) {
      const next = this.subscription.until(({ type }) => type === "runEnded" || type === "dropped" || undefined);
      const outcome = await this.outcome();
      if (outcome) {
        await (this.stream.format === NDJSON ? this.tellMessages(outcome.items) : this.tellText(outcome.items));
        return outcome;
      }
      await next;
    }
  }

  private outcome(): Promise<Outcome | null> {
    return call(this.caller, "outcome", { session: this.subscription.session, prompt: this.prompt });
  }

  /** Relays the events of the prompt's own run. The matcher's result says whether the prompt was run. */
  private relayOwnRun(): Matcher<boolean> {
    const { prompt } = this;
    let running = false;
    return (event) => {
      running ||= event.type === "runStarted" && event.prompts.includes(prompt);
      running ||= event.type === "taken" && event.prompt === prompt;
      if (!running) {
        const dropped = event.type === "dropped" && event.prompt === prompt;
        return dropped || (event.type === "runEnded" && event.idle) ? false : undefined;
      }
      // Queue events are left out, since the queue holds other people's prompts.
      if (event.type !== "queue") this.relay(event.type === "runEnded" ? { ...event, idle: true } : event);
      return event.type === "runEnded" || undefined;
    };
  }

  private relay(event: SessionEvent): void {
    if (this.stream.format === NDJSON) {
      this.stream.writeRecord(this.recordWriter.write(event));
    } else if (event.type === "record" && event.kind === "message_update") {
      const { type, delta } = JSON.parse(event.json).assistantMessageEvent as { type: string; delta: string };
      if (type === "text_start") this.startText();
      if (type === "text_delta") this.writeText(delta);
    }
  }

  private async tellText(items: Item[]): Promise<void> {
    for (const block of items.flatMap((item) => (item.kind === "assistant" ? item.content : []))) {
      if (block.type !== "text") continue;
      this.startText();
      this.writeText(
        block.full ? decodeText(await readValue(this.caller, this.subscription.session, block.full.id)) : block.text,
      );
    }
    this.endText();
  }

  private async tellMessages(items: Item[]): Promise<void> {
    const [first] = items;
    const inquiry = { type: "get_entries", since: first?.parent ?? undefined } as const;
    const json = first
      ? await call(this.caller, "inquire", { session: this.subscription.session, inquiry })
      : '{"entries":[]}';
    const wanted = new Set(items.map(({ id }) => id));
    for (const { id, message } of JSON.parse(json).entries as { id: string; message?: object }[]) {
      if (message && wanted.has(id)) this.stream.writeRecord(JSON.stringify({ type: "message_end", message }));
    }
    const aborted = items.some((item) => item.kind === "notice" && item.code === "aborted");
    this.stream.writeRecord(JSON.stringify({ type: "agent_settled", aborted }));
  }

  private startText(): void {
    if (this.wroteText) this.separator = "\n\n";
  }

  private writeText(delta: string): void {
    if (delta === "") return;
    // A delta can end in half a surrogate pair, which has no bytes until its other half comes.
    const text = this.separator + this.half + delta;
    this.half = /[\ud800-\udbff]$/.test(text.slice(-1)) ? text.slice(-1) : "";
    this.stream.write(text.slice(0, text.length - this.half.length));
    this.separator = "";
    this.wroteText = true;
  }

  private endText(): void {
    if (this.wroteText) this.stream.write("\n");
  }
}
