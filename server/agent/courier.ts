/** Hands queued prompts to pi, and takes each off the queue in the transaction that stores its user entry. */

import type { ImageContent } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Actor } from "../../protocol/people.ts";
import type { AgentHost } from "../session/agent.ts";
import type { Prompt } from "../store/store.ts";
import { type Message, NOTICE, outputOf } from "./items.ts";
import type { Journal } from "./journal.ts";
import { rewindTo } from "./navigation.ts";

/** A prompt that pi has and has not yet made a message of. */
interface Delivery {
  id: string;
  by: Actor;
  /** What its message will start with, after templates and hooks. Undefined until pi has accepted it. */
  opening: string | undefined;
}

export class Courier {
  /** In the order in which pi will make messages of them. */
  private deliveries: Delivery[] = [];
  /** The one whose message has started and not ended. Extensions can rewrite it in between. */
  private arriving: Delivery | undefined;

  constructor(
    private readonly session: AgentSession,
    private readonly journal: Journal,
    private readonly host: AgentHost,
  ) {}

  /** Starts a run with `prompt`. Resolves when pi is done with it. */
  async prompt(prompt: Prompt, signal: AbortSignal): Promise<void> {
    const { editing } = prompt;
    const earlierImages = editing && (await rewindTo(this.session, editing.item));
    const delivery = await this.begin(prompt);
    await this.session.prompt(prompt.text, {
      images: editing?.keepImages ? earlierImages : imagesOf(prompt),
      source: "rpc",
      // In case an extension starts a run of its own in the meantime.
      streamingBehavior: "followUp",
      preflightResult: (disposition) => {
        this.host.tap?.tell({ type: "taken", prompt: prompt.id, disposition });
        if (disposition === "handled") this.complete(delivery);
        else delivery.opening = disposition === "queued" ? this.session.getFollowUpMessages().at(-1) : "";
        // pi forgets an abort that comes before this point.
        if (signal.aborted) void this.session.abort();
      },
    });
  }

  /** Gives pi the next steering prompt, or all of them. Called at the end of a turn, just before pi looks for one. */
  async steer(): Promise<void> {
    const { agent, settingsManager } = this.session;
    agent.steeringMode = settingsManager.getSteeringMode();
    if (this.deliveries.length > 0) return;
    let handed: boolean;
    do handed = await this.handOver("steer");
    while (handed && agent.steeringMode === "all");
  }

  /** If follow-ups are to come all at once, adds the others to a run that one has begun. Called as it starts. */
  async joinFollowUps(): Promise<void> {
    if (this.session.followUpMode !== "all" || this.deliveries.length !== 1) return;
    // pi looks for steering prompts before its first request too.
    while (await this.handOver("followUp")) this.session.agent.steeringMode = "all";
  }

  /** Notices the start and the end of a message that is a prompt that was handed over, and not an extension's own. */
  hear({ type, message }: { type: "message_start" | "message_end"; message: Message }): void {
    if (message.role !== "user") return;
    if (type === "message_start") {
      const text = outputOf(message);
      this.arriving = this.deliveries.find(({ opening }) => opening !== undefined && text.startsWith(opening));
      if (this.arriving) this.host.tap?.leftQueue(this.arriving.id);
    } else if (this.arriving) {
      this.journal.cameFrom(message, { replaces: this.arriving.id, by: this.arriving.by });
      this.complete(this.arriving);
    }
  }

  /** Takes back what pi still holds when a run ends, since its queues are not stored. Returns those prompts' ids. */
  recall(): string[] {
    const ids = this.deliveries.splice(0).map(({ id }) => id);
    this.arriving = undefined;
    this.session.clearQueue();
    for (const id of ids) this.journal.markStarted(id, false);
    return ids;
  }

  /** Says whether there was a prompt to hand over. */
  private async handOver(mode: "steer" | "followUp"): Promise<boolean> {
    if (this.host.capped) return false;
    // An extension's command may wait for the run to end, so it cannot be run from inside it.
    const prompt = await this.host.take(mode, ({ text, editing }) => !editing && !this.isCommand(text));
    if (!prompt) return false;

    const delivery = await this.begin(prompt);
    const disposition = await this.session.steer(prompt.text, imagesOf(prompt), { source: "rpc" });
    this.host.tap?.tell({ type: "taken", prompt: prompt.id, disposition });
    if (disposition === "handled") this.complete(delivery);
    else delivery.opening = this.session.getSteeringMessages().at(-1);
    return true;
  }

  private async begin({ id, text, by }: Prompt): Promise<Delivery> {
    const delivery = { id, by, opening: undefined };
    this.deliveries.push(delivery);
    if (this.isCommand(text)) {
      // Without its arguments, which may be secret.
      const said = `${by.name} ran ${text.split(" ", 1)[0]}.`;
      const entry = this.session.sessionManager.appendCustomEntry(NOTICE, { code: "command", text: said, by });
      this.journal.entryCameFrom(entry, id);
    }
    // What an extension handles leaves no entry, so only this mark can tell recovery not to run it again.
    if (this.isCommand(text) || this.session.hasExtensionHandlers("input")) {
      this.journal.markStarted(id, true);
      await this.host.save();
    }
    return delivery;
  }

  private complete(delivery: Delivery): void {
    this.journal.dequeue(delivery.id);
    this.deliveries = this.deliveries.filter((other) => other !== delivery);
    this.arriving = undefined;
  }

  private isCommand(text: string): boolean {
    const name = /^\/([^ ]*)/.exec(text)?.[1];
    return name !== undefined && this.session.extensionRunner.getCommand(name) !== undefined;
  }
}

function imagesOf({ images }: Prompt): ImageContent[] | undefined {
  if (images.length === 0) return undefined;
  return images.map(({ mimeType, data }) => ({ type: "image", mimeType, data: Buffer.from(data).toString("base64") }));
}
