/** What the model is told about a task's `outputSchema`. */

import { LIMITS } from "../../../protocol/limits.ts";
import type { Actor } from "../../../protocol/people.ts";
import { firstBytes } from "../../../protocol/text.ts";
import type { Change, Prompt } from "../../common/state.ts";

/** Only the owner can start a task, and a correction is sent on the owner's behalf. */
const PIER: Actor = { name: "Pier", role: "owner" };

/** Adds the request for JSON to the text of a prompt that has a schema. */
export function withOutputRequest(prompt: Prompt): Prompt {
  const { text, outputSchema } = prompt;
  return outputSchema === undefined ? prompt : { ...prompt, text: `${text}\n\n${requestFor(outputSchema)}` };
}

/** A steering prompt, so that the same run takes it up at once, ahead of any follow-ups. */
export function correction(id: string, schema: string, reason: string): NonNullable<Change["enqueue"]> {
  const text = `${mismatch(reason)}\n\n${requestFor(schema)}`;
  const preview = firstBytes(mismatch(reason), LIMITS.previewBytes);
  return {
    queued: { id, mode: "steer", preview, images: 0, by: PIER, started: false },
    prompt: { id, text, images: [], by: PIER },
  };
}

export function mismatch(reason: string): string {
  return `The answer does not fit the schema: ${reason}.`;
}

function requestFor(schema: string): string {
  return `Your final message must be only a JSON value that fits this JSON Schema, with no other text:\n${schema}`;
}
