/**
 * Hands the prompts of the server's queue to pi, one at a time.
 *
 * A steering prompt is kept here until the turn ends. If it waited in pi's own queue, stopping the run would move its
 * text to the terminal's editor, and nobody could tell whether it had been sent from there.
 */

import type { InputEvent } from "@earendil-works/pi-coding-agent";
import { notRerunNotice, PROMPT_MARKER, type PromptMarker } from "../../local/pier-entries.ts";
import { commandIn, isAllowed } from "../../local/prompts.ts";
import type { Result } from "../../protocol/commands.ts";
import { appendNotice, type Pi } from "./pi.ts";

/** pi tells an extension nothing if it refuses a prompt, or if another extension consumes it. This bounds the wait. */
const START_MS = 5000;

export type Queued = Result<"pollHold">["queue"][number];
type Taken = NonNullable<Result<"takePrompt">["prompt"]> & Queued;

/** Text that pi has been given, and has yet to turn into a user message. */
interface Input {
  text: string;
  isFollowUp: boolean;
  /** Present if the text came from the server's queue. */
  prompt?: Taken;
}

export class Prompts {
  /** The prompts that are to go back to the server's queue. */
  readonly returned: string[] = [];
  /** The ids of the prompts that have been taken. A poll's answer can be older than that. */
  private readonly taken = new Set<string>();
  /** A prompt that was given back can still be listed as handed, and must not pass for an earlier terminal's. */
  private readonly givenBack = new Set<string>();
  private current: { prompt: Taken; handedAt?: number } | undefined;
  private inputs: Input[] = [];
  /** The id of the newest marker that was made for a user message. */
  private markerOfMessage: string | null | undefined;

  /**
   * @param drivers The ids of the links whose users may drive.
   * @param isAsking Whether the terminal waits for a person.
   */
  constructor(
    private readonly pi: Pi,
    private readonly drivers: ReadonlySet<string>,
    private readonly isAsking: () => boolean,
  ) {}

  /** pi has yet to append the message that belongs to its last entry. The two are reported together. */
  get awaitsMessage(): boolean {
    return this.pi.context.sessionManager.getLeafId() === this.markerOfMessage;
  }

  /** The prompt to take now, if any. */
  choose({ queue, paused }: Pick<Result<"pollHold">, "queue" | "paused">): Queued | undefined {
    const fresh = queue
      .filter(({ id }) => !this.taken.has(id))
      .map((queued) => ({ ...queued, handed: queued.handed && !this.givenBack.has(queued.id) }));
    const abandoned = fresh.find(({ handed }) => handed);
    if (abandoned) return abandoned;
    const [first] = fresh;
    if (!first || paused || this.current || this.returned.length > 0) return undefined;
    return first.mode === "steer" || this.pi.context.isIdle() ? first : undefined;
  }

  accept(prompt: Taken): void {
    const { id, text, mode, handed } = prompt;
    this.taken.add(id);
    const command = commandIn(text);
    if (handed) {
      this.mark(prompt);
      appendNotice(this.pi, notRerunNotice(text, "An earlier terminal was given this prompt, and may have run it"));
    } else if (!this.isAllowed(prompt)) {
      this.returned.push(id);
    } else if (/^pier(:\d+)?$/.test(command ?? "")) {
      this.mark(prompt);
      appendNotice(this.pi, { type: "notice", code: "run_failed", text: "/pier can be used only in the terminal." });
    } else if (this.pi.api.getCommands().some(({ name, source }) => name === command && source === "extension")) {
      // An extension's command leaves no message, and may make pi leave the session.
      this.mark(prompt);
      this.send(prompt);
    } else {
      this.current = { prompt };
      if (this.pi.context.isIdle()) this.handOver();
      else if (mode !== "steer") this.giveBack();
    }
  }

  /** For a prompt that was taken just as pi stopped wanting one. It does not use pi. */
  refuse({ id, handed }: Queued): void {
    if (handed) return;
    this.taken.add(id);
    this.returned.push(id);
  }

  /** Called when the server has put the first `count` of `returned` back. */
  reported(count: number): void {
    for (const id of this.returned.splice(0, count)) {
      this.taken.delete(id);
      this.givenBack.add(id);
    }
  }

  /** Gives pi the prompt that is waiting here, and returns whether there was one. */
  handOver(): boolean {
    const { current } = this;
    if (!current || current.handedAt !== undefined) return false;
    const { prompt } = current;
    if (!this.isAllowed(prompt)) {
      this.giveBack();
      return false;
    }
    current.handedAt = performance.now();
    // An idle pi has nothing waiting, so any earlier input was consumed by an extension.
    if (this.pi.context.isIdle()) this.inputs = [];
    this.inputs.push({ text: prompt.text, isFollowUp: false, prompt });
    this.send(prompt);
    return true;
  }

  noteInput({ text, source, streamingBehavior }: InputEvent): void {
    if (source === "extension" && this.current?.handedAt !== undefined) return;
    this.inputs.push({ text, isFollowUp: streamingBehavior === "followUp" });
  }

  /** Call this before pi appends a user message. A template or a hook may have changed its text, so order counts too. */
  noteMessage(text: string): void {
    const { inputs } = this;
    const input = inputs.find((one) => one.text === text) ?? inputs.find(({ isFollowUp }) => !isFollowUp) ?? inputs[0];
    this.inputs = inputs.filter((other) => other !== input);
    if (!input?.prompt) return;
    this.mark(input.prompt);
    this.markerOfMessage = this.pi.context.sessionManager.getLeafId();
    if (this.current?.prompt === input.prompt) this.current = undefined;
  }

  /** Called when pi has come to rest, or is leaving the session. */
  runEnded(): void {
    this.markerOfMessage = undefined;
    this.inputs = this.inputs.filter(({ prompt }) => prompt && prompt === this.current?.prompt);
    this.giveBack();
  }

  /** Called regularly. Settles a prompt that pi was given, and has not begun. */
  checkStarted(): void {
    const { current } = this;
    if (!current) return;
    if (current.handedAt === undefined) {
      // A compaction has ended, which is not a turn.
      if (this.pi.context.isIdle()) this.giveBack();
      return;
    }
    if (!this.pi.context.isIdle() || this.isAsking()) current.handedAt = performance.now();
    if (performance.now() - current.handedAt < START_MS) return;
    this.current = undefined;
    this.mark(current.prompt);
    const text = `pi has not begun a run for this prompt. The terminal may say why.\n\n${current.prompt.text}`;
    appendNotice(this.pi, { type: "notice", code: "not_started", text });
  }

  /** The server checks this too, but the holder may have withdrawn consent since. */
  private isAllowed({ by }: Taken): boolean {
    return isAllowed({ drivers: [...this.drivers] }, by);
  }

  private giveBack(): void {
    if (!this.current || this.current.handedAt !== undefined) return;
    this.returned.push(this.current.prompt.id);
    this.current = undefined;
  }

  private mark({ id, by }: Taken): void {
    this.pi.api.appendEntry(PROMPT_MARKER, { id, by } satisfies PromptMarker);
  }

  private send({ text, images }: Taken): void {
    const pictures = images.map(({ mimeType, data }) => {
      return { type: "image", mimeType, data: Buffer.from(data).toString("base64") } as const;
    });
    // If somebody at the terminal starts a run at this very moment, the prompt joins it.
    this.pi.api.sendUserMessage([{ type: "text", text }, ...pictures], {
      deliverAs: "steer",
      expandPromptTemplates: true,
    });
  }
}
