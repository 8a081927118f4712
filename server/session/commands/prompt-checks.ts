/** Checks what people type before it is stored. */

import { PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { PromptMode } from "../../../protocol/snapshot.ts";
import { byteLength, firstBytes } from "../../../protocol/text.ts";
import type { Prompt, QueuedPrompt } from "../../common/state.ts";

/** Builds the summary of a prompt that the queue shows. Throws if the prompt cannot be accepted. */
export function toQueued({ id, text, images, by }: Prompt, mode: PromptMode): QueuedPrompt {
  checkPrompt(text, images.length);
  return { id, mode, preview: firstBytes(text.trim(), LIMITS.previewBytes), images: images.length, by, started: false };
}

export function checkPrompt(text: string, images: number): void {
  if (text.trim() === "" && images === 0) {
    throw new PierError("invalid_request", "The prompt is empty. Write something, or attach an image.");
  }
  checkLength(text);
}

export function checkLength(text: string): void {
  if (byteLength(text) <= LIMITS.promptBytes) return;
  const advice = "Put long material in a file, and ask the agent to read it.";
  throw new PierError("too_large", `The text is longer than ${LIMITS.promptBytes} bytes. ${advice}`);
}

/** A name is one line, as it is in pi. An empty string means that the session has no name. */
export function tidyName(name: string): string {
  return name.replace(/[\r\n]+/g, " ").trim();
}
