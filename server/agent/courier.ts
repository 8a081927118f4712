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
  private delivery: Delivery | undefined;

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
        if (disposition === "handled") this.complete(delivery);
        else delivery.opening = disposition === "queued" ? this.session.getFollowUpMessages().at(-1) : "";
        // pi forgets an abort that comes before this point.
        if (signal.aborted) void this.session.abort();
      },
    });
  }

  /** Gives pi the next steering prompt. Called at the end of a turn, just before pi looks for one. */
  async steer(): Promise<void> {
    if (this.delivery || this.host.capped) return;
    // An extension's command may wait for the run to end, so it cannot be run from inside it.
    const prompt = await this.host.takeSteer(({ text }) => !this.isCommand(text));
    if (!prompt) return;

    const delivery = await this.begin(prompt);
    const disposition = await this.session.steer(prompt.text, imagesOf(prompt), { source: "rpc" });
    if (disposition === "handled") this.complete(delivery);
    else delivery.opening = this.session.getSteeringMessages().at(-1);
  }

  /** Whether this message, which is starting, is the prompt that was handed over and not an extension's own. */
  recognises(message: Message): boolean {
    const opening = this.delivery?.opening;
    return message.role === "user" && opening !== undefined && outputOf(message).startsWith(opening);
  }

  delivered(message: Message): void {
    if (!this.delivery) return;
    this.journal.cameFrom(message, { replaces: this.delivery.id, by: this.delivery.by });
    this.complete(this.delivery);
  }

  /** Takes back what pi still holds when a run ends, since its queues are not stored. Returns that prompt's id. */
  recall(): string | undefined {
    const id = this.delivery?.id;
    this.delivery = undefined;
    this.session.clearQueue();
    if (id) this.journal.markStarted(id, false);
    return id;
  }

  private async begin({ id, text, by }: Prompt): Promise<Delivery> {
    const delivery = { id, by, opening: undefined };
    this.delivery = delivery;
    if (this.isCommand(text)) {
      // Without its arguments, which may be secret.
      const said = `${by.name} ran ${text.split(" ", 1)[0]}.`;
      this.session.sessionManager.appendCustomEntry(NOTICE, { code: "command", text: said, by });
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
    this.delivery = undefined;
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
