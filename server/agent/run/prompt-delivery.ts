/** Hands queued prompts to pi, and takes each off the queue in the transaction that stores its user entry. */

import type { ImageContent } from "@earendil-works/pi-ai";
import { NOTICE } from "../../../local/pier-entries.ts";
import { commandIn } from "../../../local/prompts.ts";
import type { Actor } from "../../../protocol/people.ts";
import type { PromptContent } from "../../common/work.ts";
import { promptWithPreflight } from "../patches/preflight.ts";
import { type Message, outputOf } from "../transcript/items.ts";
import type { AgentContext } from "./context.ts";
import { rewindTo } from "./navigation.ts";

/** A prompt that was handed to pi, and that pi has not yet turned into a message. */
interface Delivery {
  id: string;
  by: Actor;
  /** The text that the prompt's message will start with, after templates and hooks. Undefined until pi accepts it. */
  opening: string | undefined;
}

export class PromptDelivery {
  /** In the order in which pi will turn them into messages. */
  private deliveries: Delivery[] = [];
  /** The delivery whose message has started but not ended. Extensions can rewrite the message in between. */
  private arriving: Delivery | undefined;

  constructor(private readonly context: AgentContext) {}

  /** Starts a run with `prompt`. Resolves when pi is done with the prompt. */
  async prompt(prompt: PromptContent, signal: AbortSignal): Promise<void> {
    const { editing } = prompt;
    const earlierImages = editing && (await rewindTo(this.context.session, editing.item));
    const delivery = await this.begin(prompt);
    await promptWithPreflight(this.context.session, prompt.text, {
      images: editing?.keepImages ? earlierImages : imagesOf(prompt),
      source: "rpc",
      // In case an extension starts a run of its own in the meantime.
      streamingBehavior: "followUp",
      signal,
      accepted: (disposition) => {
        this.context.host.emit({ type: "taken", prompt: prompt.id, disposition });
        if (disposition === "handled") this.complete(delivery);
        else delivery.opening = disposition === "queued" ? this.context.session.getFollowUpMessages().at(-1) : "";
      },
    });
  }

  /**
   * Gives pi the next steering prompt, or all of them if the steering mode is "all". Called at the end of a turn, just
   * before pi looks for steering prompts.
   */
  async steer(): Promise<void> {
    const { agent, settingsManager } = this.context.session;
    agent.steeringMode = settingsManager.getSteeringMode();
    if (this.deliveries.length > 0) return;
    let handed: boolean;
    do handed = await this.handOver("steer");
    while (handed && agent.steeringMode === "all");
  }

  /**
   * Called when a run starts. If the follow-up mode is "all" and a follow-up began the run, the other waiting
   * follow-ups join the run.
   */
  async joinFollowUps(): Promise<void> {
    if (this.context.session.followUpMode !== "all" || this.deliveries.length !== 1) return;
    // The follow-ups are handed over as steering prompts, since pi also looks for those before its first request.
    while (await this.handOver("followUp")) this.context.session.agent.steeringMode = "all";
  }

  /** Tracks the start and the end of a handed-over prompt's message. Ignores user messages that extensions send. */
  onEvent({ type, message }: { type: "message_start" | "message_end"; message: Message }): void {
    if (message.role !== "user") return;
    if (type === "message_start") {
      const text = outputOf(message);
      this.arriving = this.deliveries.find(({ opening }) => opening !== undefined && text.startsWith(opening));
      if (this.arriving) this.context.host.send({ type: "leftQueue", prompt: this.arriving.id });
    } else if (this.arriving) {
      this.context.pending.cameFrom(message, { replaces: this.arriving.id, by: this.arriving.by });
      this.complete(this.arriving);
    }
  }

  /**
   * When a run ends, takes back the prompts that pi has not used, since pi's queues are not stored. Returns their ids.
   */
  recall(): string[] {
    const ids = this.deliveries.splice(0).map(({ id }) => id);
    this.arriving = undefined;
    this.context.session.clearQueue();
    for (const id of ids) this.context.pending.markStarted(id, false);
    return ids;
  }

  /** Resolves with whether there was a prompt to hand over. */
  private async handOver(mode: "steer" | "followUp"): Promise<boolean> {
    if (this.context.host.policy.capped) return false;
    const commands = this.context.session.extensionRunner
      .getRegisteredCommands()
      .map(({ invocationName }) => invocationName);
    const prompt = await this.context.host.endpoint.request("takePrompt", { mode, commands });
    if (!prompt) return false;

    const delivery = await this.begin(prompt);
    const disposition = await this.context.session.steer(prompt.text, imagesOf(prompt), { source: "rpc" });
    this.context.host.emit({ type: "taken", prompt: prompt.id, disposition });
    if (disposition === "handled") this.complete(delivery);
    else delivery.opening = this.context.session.getSteeringMessages().at(-1);
    return true;
  }

  private async begin({ id, text, by }: PromptContent): Promise<Delivery> {
    const delivery = { id, by, opening: undefined };
    this.deliveries.push(delivery);
    if (this.isCommand(text)) {
      // The notice leaves out the command's arguments, which may be secret.
      const said = `${by.name} ran ${text.split(" ", 1)[0]}.`;
      const entry = this.context.session.sessionManager.appendCustomEntry(NOTICE, { code: "command", text: said, by });
      this.context.pending.entryCameFrom(entry, id);
    }
    // A prompt that an extension handles leaves no user entry, so only this mark tells recovery not to run it again.
    if (this.isCommand(text) || this.context.session.hasExtensionHandlers("input")) {
      this.context.pending.markStarted(id, true);
      await this.context.commits.commit();
    }
    return delivery;
  }

  private complete(delivery: Delivery): void {
    this.context.pending.dequeue(delivery.id);
    this.deliveries = this.deliveries.filter((other) => other !== delivery);
    this.arriving = undefined;
  }

  private isCommand(text: string): boolean {
    const name = commandIn(text);
    return name !== undefined && this.context.session.extensionRunner.getCommand(name) !== undefined;
  }
}

function imagesOf({ images }: PromptContent): ImageContent[] | undefined {
  if (images.length === 0) return undefined;
  return images.map(({ mimeType, data }) => ({ type: "image", mimeType, data: Buffer.from(data).toString("base64") }));
}
