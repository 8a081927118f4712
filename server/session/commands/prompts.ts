/** The commands that add prompts to the queue, edit or remove queued prompts, and resume a paused queue. */

import { PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Actor } from "../../../protocol/people.ts";
import { isFailedReply } from "../../../protocol/replies.ts";
import type { PromptMode } from "../../../protocol/snapshot.ts";
import { busy } from "../../common/errors.ts";
import { newId } from "../../common/ids.ts";
import type { Change, Prompt, QueuedPrompt } from "../../common/state.ts";
import { notQueued } from "../../store/store.ts";
import { findItem } from "../queries/history.ts";
import { withOutputRequest } from "../results/output.ts";
import { isChore } from "../run/recovery.ts";
import { newRun } from "../run/transitions.ts";
import { mergeChanges } from "../stored-state.ts";
import type { AdmittedCommand } from "./admission.ts";
import { toQueued } from "./prompt-checks.ts";

/** Limits automatic resumes, so that a run that keeps crashing the server is not restarted for ever. */
export const MAX_UNATTENDED_RESUMES = 3;

/** Stores a prompt and returns its id in the queue. */
export async function submit(
  admitted: AdmittedCommand,
  mode: PromptMode,
  content: Omit<Prompt, "id">,
): Promise<string> {
  const prompt = { id: newId(), ...content };
  const queued = toQueued(prompt, mode);
  if (prompt.editing) await checkEditable(admitted, prompt.editing.item);
  const enqueue = (proceedWith: (change: Change) => Change): Change => {
    checkRoom(admitted, mode);
    const change = proceedWith({
      enqueue: { queued, prompt: withOutputRequest(prompt) },
      receipt: admitted.receipt(prompt.id),
    });
    return mergeChanges(change, { state: { preview: admitted.state.preview ?? queued.preview, archived: false } });
  };
  // A terminal that holds the session takes prompts from the queue by itself.
  if (admitted.state.hold) {
    await admitted.commit(() => enqueue((change) => ({ ...change, state: { paused: null } })));
  } else {
    const { deps, stored, directory, runner } = admitted.parts;
    if (!runner.run) deps.directoryHooks.promptArrived(stored, await directory.check());
    await admitted.commitWithAgent((scheduler) => enqueue((change) => scheduler.proceedWith(change, false)));
  }
  return prompt.id;
}

/** The prompt keeps its place, mode and images, and the editor becomes its author. A paused queue stays paused. */
export function editQueued(admitted: AdmittedCommand, id: string, text: string, by: Actor): Promise<void> {
  return admitted.commit(async () => {
    const { mode } = findWaiting(admitted, id);
    const prompt = { ...(await admitted.parts.deps.store.prompt(admitted.id, id)), text, by };
    return { requeue: { queued: toQueued(prompt, mode), prompt }, receipt: admitted.receipt() };
  });
}

export function removeQueued(admitted: AdmittedCommand, id: string): Promise<void> {
  return admitted.commit(() => {
    findWaiting(admitted, id);
    return { dequeue: [id], receipt: admitted.receipt() };
  });
}

export function resume(admitted: AdmittedCommand): Promise<void> {
  if (admitted.state.hold) return admitted.commit(() => ({ state: { paused: null }, receipt: admitted.receipt() }));
  return admitted.commitWithAgent((scheduler) => {
    const { run, interruption } = admitted.state;
    if (run && isChore(run) && interruption) throw busy();
    return { state: scheduler.proceed(interruption?.midTurn ?? false), receipt: admitted.receipt() };
  });
}

/** Resumes a run automatically, if it was interrupted at `since` or later. */
export async function resumeUnattended(admitted: AdmittedCommand, since: number): Promise<void> {
  const { runner } = admitted.parts;
  const waits = (): boolean => admitted.state.paused === "interrupted" && !runner.run && !admitted.capReached;
  const { interruption, resumes } = admitted.state;
  if (!waits() || !interruption || interruption.at < since || resumes >= MAX_UNATTENDED_RESUMES) return;
  const handle = await admitted.startAgent();
  if (!waits()) return;

  const text = `The run was resumed automatically (${resumes + 1} of at most ${MAX_UNATTENDED_RESUMES} times).`;
  // Not awaited, since the agent may still be starting. It appends the notice before it takes up the run.
  if (interruption.midTurn) handle.append([{ type: "notice", code: "resumed", text }]).catch(() => {});
  await handle.commit(() => {
    if (!waits()) return undefined;
    const { run, ...state } = runner.scheduler.proceed(interruption.midTurn);
    return { state: { ...state, run: run && { ...run, id: interruption.run ?? run.id }, resumes: resumes + 1 } };
  });
}

/**
 * @param item The id of the failed reply. It keeps a late or repeated request from retrying a newer failure that the
 *   caller has not seen.
 */
export function retry(admitted: AdmittedCommand, item: string): Promise<void> {
  const { stored, runner } = admitted.parts;
  return admitted.commitWithAgent((scheduler) => {
    if (runner.run) throw busy();
    const last = stored.recent.lastTurn();
    if (last?.id !== item || !isFailedReply(last)) {
      throw new PierError("invalid_request", "Only the newest reply can be retried, and only if it failed.");
    }

    // A queue that a person stopped stays paused. Any other pause was waiting on this failure, so the retry lifts it.
    const staysPaused = admitted.state.paused === "aborted" && admitted.queue.length > 0;
    const run = newRun({ type: "continue", retry: item });
    const paused = staysPaused ? "aborted" : null;
    return { state: { ...scheduler.proceed(true), run, paused }, receipt: admitted.receipt() };
  });
}

function findWaiting(admitted: AdmittedCommand, id: string): QueuedPrompt {
  if (admitted.isHanded(id)) throw new PierError("busy", "The agent already has that prompt. Use abort to stop it.");
  const queued = admitted.queue.find((candidate) => candidate.id === id);
  if (!queued) throw notQueued();
  return queued;
}

async function checkEditable(admitted: AdmittedCommand, item: string): Promise<void> {
  const { parts, id } = admitted;
  parts.stored.assertNotHeld();
  if (parts.runner.handle?.lacksBranch) await admitted.unloadAgent();
  const { kind } = await findItem(parts.deps.store, id, item);
  if (kind !== "user") throw new PierError("invalid_request", "Only a prompt can be edited. Name a user item.");
}

function checkRoom({ parts, queue }: AdmittedCommand, mode: PromptMode): void {
  if (mode === "prompt" && (parts.runner.run ?? parts.holder.run)) {
    throw new PierError("busy", "The agent is running. Send this with steer or followUp, or abort the run first.");
  }
  if (queue.length >= LIMITS.queueLength) {
    throw new PierError("queue_full", `${LIMITS.queueLength} prompts are waiting. Let some run, or remove some.`);
  }
}
