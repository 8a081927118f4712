/** Finds a session's files as they were at the point where it is forked. */

import type { Params } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import { findItem } from "../../session/index.ts";
import type { Checkpoint, Place } from "../../workspace/checkpoints/store.ts";
import type { Step } from "../checkpoints/log.ts";
import { findBack, promptsFrom } from "../checkpoints/prompts.ts";
import type { Workflow } from "../workflow.ts";

export interface FilesAt {
  checkpoint: Checkpoint;
  /** The repository's last commit at that point. If absent, it is the last commit now. */
  commit: string | undefined;
}

/** Checkpoints are taken around whole turns, so a point inside a turn gets the files as that turn left them. */
export async function filesAt(workflow: Workflow, place: Place, fork: Params<"fork">): Promise<FilesAt> {
  const { checkpoints, deps } = workflow;
  const { session } = fork;
  const now = (): Promise<Checkpoint> => checkpoints.stores.withCheckpoint(place, async (taken) => taken.checkpoint);
  if (fork.item === undefined) return { checkpoint: await now(), commit: undefined };

  const item = await findItem(deps.store, session, fork.item);
  const prompt = await findBack(deps.store, session, item.id, ({ kind }) => kind === "user");
  const { steps } = await checkpoints.logOf(place, session);
  const later = steps.filter((step) => step.before && step.time >= item.time);
  const own = steps.findLast((step) => step.kind === "turn" && step.prompt === prompt?.id && step.time < item.time);
  if (own) return { checkpoint: own.after ?? (await now()), commit: firstCommit(later) };

  const next = later.find((step) => step.kind === "turn");
  const usedTools = prompt ? [...(await promptsFrom(deps.store, session, prompt.id))] : [];
  const firstWithTools = usedTools.find(([, used]) => used)?.[0];
  if (firstWithTools !== undefined && firstWithTools !== next?.prompt) {
    throw new PierError("not_found", "There is no checkpoint of the files at that point. Fork without a worktree.");
  }
  return { checkpoint: later[0]?.before ?? (await now()), commit: firstCommit(later) };
}

function firstCommit(steps: Step[]): string | undefined {
  return steps.find((step) => step.kind === "turn")?.commit ?? undefined;
}
