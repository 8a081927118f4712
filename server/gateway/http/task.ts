/** Sends a prompt, and streams what comes of it. The run does not depend on the response. */

import { PierError } from "../../../protocol/errors.ts";
import type { Item } from "../../../protocol/items.ts";
import type { PromptMode } from "../../../protocol/snapshot.ts";
import { decodeText } from "../../../protocol/text.ts";
import type { Happening } from "../../session/happenings.ts";
import type { Outcome } from "../../session/listening.ts";
import type { Caller } from "../caller.ts";
import { call, expected, type Input } from "../dispatch.ts";
import { Feed, type Judge } from "../feed.ts";
import { Scribe } from "../scribe.ts";
import { readValue } from "../values.ts";
import { NDJSON, type Stream } from "./stream.ts";

/** @param respond Opens the response, once the prompt is stored. Until then a refusal is thrown. */
export async function streamTask(
  caller: Caller,
  mode: PromptMode,
  prompt: Input<PromptMode>,
  respond: (repeated: boolean) => Stream,
): Promise<void> {
  const { session } = prompt;
  const header = await call(caller, "header", { session });
  const feed = await Feed.open(caller, session, () => {});
  const begin = async (withheld: readonly Happening[]): Promise<void> => {
    const { id } = await call(caller, mode, prompt);
    const repeated = !withheld.some((happening) => happening.type === "queued" && happening.prompt === id);
    const stream = respond(repeated);
    void stream.ended.then(() => feed.close());
    if (stream.format === NDJSON) stream.writeRecord(header.json);

    const task = new Task(caller, feed, id, stream);
    const conclude = ({ failure }: Outcome): void =>
      failure ? stream.fail(new PierError("run_failed", failure)) : stream.end();
    (repeated ? task.replay() : task.follow())
      .then(conclude)
      .catch((error: unknown) => stream.fail(expected(error, caller.services.sessions.environment.log)));
  };
  await feed.during(begin).catch((error: unknown) => {
    feed.close();
    throw error;
  });
}

class Task {
  private readonly scribe = new Scribe();
  /** What must be written before any more text: nothing at first, and a blank line after each block. */
  private separator: "" | "\n\n" = "";
  private half = "";
  private wroteText = false;

  constructor(
    private readonly caller: Caller,
    private readonly feed: Feed,
    private readonly prompt: string,
    private readonly stream: Stream,
  ) {}

  async follow(): Promise<Outcome> {
    const ran = await this.feed.until(this.relayOwnRun());
    const outcome = await this.outcome();
    this.endText();
    // Without one, the run was interrupted and has been resumed already.
    const failure = ran ? "The run was interrupted." : "The prompt was taken off the queue.";
    return outcome && (ran || outcome.failure) ? outcome : { items: [], failure };
  }

  /** The events of an earlier request cannot be had again, so its messages are told once they are all stored. */
  async replay(): Promise<Outcome> {
    while (true) {
      const next = this.feed.until(({ type }) => type === "runEnded" || type === "dropped" || undefined);
      const outcome = await this.outcome();
      if (outcome) {
        await (this.stream.format === NDJSON ? this.tellMessages(outcome.items) : this.tellText(outcome.items));
        return outcome;
      }
      await next;
    }
  }

  private outcome(): Promise<Outcome | null> {
    return call(this.caller, "outcome", { session: this.feed.session, prompt: this.prompt });
  }

  /** Decides whether the prompt was run. */
  private relayOwnRun(): Judge<boolean> {
    const { prompt } = this;
    let running = false;
    return (happening) => {
      running ||= happening.type === "runStarted" && happening.prompts.includes(prompt);
      running ||= happening.type === "taken" && happening.prompt === prompt;
      if (!running) {
        const dropped = happening.type === "dropped" && happening.prompt === prompt;
        return dropped || (happening.type === "runEnded" && happening.idle) ? false : undefined;
      }
      // The queue holds other people's prompts.
      if (happening.type !== "queue")
        this.relay(happening.type === "runEnded" ? { ...happening, idle: true } : happening);
      return happening.type === "runEnded" || undefined;
    };
  }

  private relay(happening: Happening): void {
    if (this.stream.format === NDJSON) {
      this.stream.writeRecord(this.scribe.write(happening));
    } else if (happening.type === "record" && happening.kind === "message_update") {
      const { type, delta } = JSON.parse(happening.json).assistantMessageEvent as { type: string; delta: string };
      if (type === "text_start") this.startText();
      if (type === "text_delta") this.writeText(delta);
    }
  }

  private async tellText(items: Item[]): Promise<void> {
    for (const block of items.flatMap((item) => (item.kind === "assistant" ? item.content : []))) {
      if (block.type !== "text") continue;
      this.startText();
      this.writeText(
        block.full ? decodeText(await readValue(this.caller, this.feed.session, block.full.id)) : block.text,
      );
    }
    this.endText();
  }

  private async tellMessages(items: Item[]): Promise<void> {
    const [first] = items;
    const inquiry = { type: "get_entries", since: first?.parent ?? undefined } as const;
    const json = first ? await call(this.caller, "inquire", { session: this.feed.session, inquiry }) : '{"entries":[]}';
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
