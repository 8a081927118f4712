/** What has changed in a session's directory: since the last commit, since the session began, or in one turn. */

import type { Params, Result } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import { findSession } from "../session/index.ts";
import type { Span } from "../workspace/checkpoints/spans.ts";
import type { Checkpoint, Place } from "../workspace/checkpoints/store.ts";
import type { Confine } from "../workspace/confine.ts";
import { commitBefore, emptyTree, isRepository } from "../workspace/git/commits.ts";
import { changesBetween, diffBetween, newlyOmitted, withoutUncovered } from "../workspace/review/between.ts";
import * as workingTree from "../workspace/review/changes.ts";
import { findPrompt, promptsFrom } from "./checkpoints/prompts.ts";
import type { FileWork } from "./file-work.ts";

/** What the changes are measured from. */
type Origin =
  /** With no `base`, the last commit. */
  | { type: "commit"; base?: string }
  /** With no `after`, the changes go up to now. */
  | { type: "checkpoint"; before: Checkpoint; after: Checkpoint | undefined }
  /** A turn that has run no tool. */
  | { type: "nothing" };

export async function changes(work: FileWork, params: Params<"changes">): Promise<Result<"changes">> {
  const { session, since, detailed } = params;
  const confine = await work.confineOf(session);
  const origin = await originOf(work, session, confine, since);
  if (origin.type === "commit") return workingTree.changes(confine, { base: origin.base, detailed });

  const repository = await isRepository(confine.root);
  if (origin.type === "nothing") return { repository, files: [], truncated: false };
  return withSpan(work, confine, origin, async (place, span) => {
    const listing = await changesBetween(place, span, detailed);
    const notCovered = await newlyOmitted(place, span);
    return {
      repository,
      ...(origin.after ? listing : await withoutUncovered(place, listing)),
      ...(notCovered.length > 0 && { notCovered }),
    };
  });
}

export async function diff(work: FileWork, params: Params<"diff">): Promise<Result<"diff">> {
  const { session, since, path = ".", from, context } = params;
  const confine = await work.confineOf(session);
  const origin = await originOf(work, session, confine, since);
  if (origin.type === "commit") return workingTree.diff(confine, path, { base: origin.base, from, context });
  if (origin.type === "nothing") return { patch: "", truncated: false };
  return withSpan(work, confine, origin, (place, span) => diffBetween(place, span, path, { from, context }));
}

function withSpan<Value>(
  { checkpoints: { stores } }: FileWork,
  { root }: Confine,
  { before, after }: Extract<Origin, { type: "checkpoint" }>,
  read: (place: Place, span: Span) => Promise<Value>,
): Promise<Value> {
  const place = stores.placeOf(root);
  // The store is not locked for the reading, since a turn's first tool may be waiting for it.
  const end = after ? Promise.resolve(after) : stores.withCheckpoint(place, async ({ checkpoint }) => checkpoint);
  return end.then((checkpoint) => read(place, { before, after: checkpoint }));
}

function originOf(work: FileWork, session: string, { root }: Confine, since = "commit"): Promise<Origin> | Origin {
  if (since === "commit") return { type: "commit" };
  return since === "start" ? startOf(work, session, root) : turnOf(work, session, root, since);
}

/** Without a checkpoint of the start, the commit that was the last at that time stands in for it. */
async function startOf({ checkpoints, deps }: FileWork, session: string, root: string): Promise<Origin> {
  const { createdAt, state } = await findSession(deps.store, session);
  // This is what the branch would bring in a pull request, and it never expires.
  if (state.worktree) return { type: "commit", base: state.worktree.commit };
  const { start } = await checkpoints.logOf(checkpoints.stores.placeOf(root), session);
  if (start) return { type: "checkpoint", before: start.checkpoint, after: undefined };
  if (await isRepository(root)) {
    return { type: "commit", base: (await commitBefore(root, createdAt)) ?? (await emptyTree(root)) };
  }
  if (start === undefined) return { type: "nothing" };
  throw new PierError("not_found", "There is no checkpoint of the session's start, and no repository to ask.");
}

async function turnOf({ checkpoints, deps }: FileWork, session: string, root: string, id: string): Promise<Origin> {
  const prompt = await findPrompt(deps.store, session, id);
  const { steps } = await checkpoints.logOf(checkpoints.stores.placeOf(root), session);
  // A turn that was interrupted and resumed has several steps.
  const turns = steps.filter((step) => step.kind === "turn" && step.prompt === prompt.id);
  const before = turns[0]?.before;
  if (before) return { type: "checkpoint", before, after: turns.at(-1)?.after };
  if (!(await promptsFrom(deps.store, session, prompt.id)).get(prompt.id)) return { type: "nothing" };
  throw new PierError(
    "not_found",
    "That turn has no checkpoint. None was taken, it was dropped, or another node has it.",
  );
}
