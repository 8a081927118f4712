/** Chooses the steps that a rewind or an undo reverses. */

import { PierError } from "../../../protocol/errors.ts";
import type { Item } from "../../../protocol/items.ts";
import type { TranscriptStore } from "../checkpoints/deps.ts";
import { isSpan, type Log, type RestoreStep, type Step } from "../checkpoints/log.ts";
import { promptsFrom } from "../checkpoints/prompts.ts";

export interface Target {
  /** The oldest first. */
  steps: Step[];
  turnsNotCovered: number;
}

/**
 * Everything that the session has done to its files since `prompt` was sent. That includes turns on other branches and
 * earlier rewinds, since all of them acted on the same files.
 */
export async function since(store: TranscriptStore, { session, steps: all }: Log, prompt: Item): Promise<Target> {
  const prompts = await promptsFrom(store, session, prompt.id);
  // Turns are matched by their prompts as well as by time, in case the clock has been set back.
  const isLater = (step: Step): boolean =>
    step.time >= prompt.time || (step.kind === "turn" && step.prompt !== undefined && prompts.has(step.prompt));
  const steps = all.filter((step) => isLater(step) && isSpan(step) && !(step.kind !== "turn" && step.byHand));
  const covered = new Set(all.map((step) => step.kind === "turn" && step.prompt));
  const turnsNotCovered = [...prompts].filter(([id, usedTools]) => usedTools && !covered.has(id)).length;
  return { steps, turnsNotCovered };
}

export function findRestore({ steps }: Log, id: string): RestoreStep {
  const step = steps.find((candidate) => candidate.id === id);
  if (step && step.kind !== "turn") return step;
  throw new PierError("not_found", "That can no longer be undone: its checkpoint was dropped, or is on another node.");
}
