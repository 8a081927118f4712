/** The part of reviewing a branch and committing that works on the directory. */

import type { Params, Result } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import type { Confine } from "../workspace/confine.ts";
import { commitAt } from "../workspace/git/commits.ts";
import { changes } from "../workspace/review/changes.ts";
import { type Committed, commitFiles } from "../workspace/review/commit.ts";
import { branchStatus } from "../workspace/review/push.ts";
import type { FileWork } from "./file-work.ts";
import { someOf } from "./wording.ts";

export async function branch(work: FileWork, { session }: Params<"branch">): Promise<Result<"branch">> {
  return branchStatus((await work.confineOf(session)).root);
}

export async function lastCommit(work: FileWork, { session }: { session: string }): Promise<string | null> {
  return commitAt((await work.confineOf(session)).root);
}

export async function commit(
  work: FileWork,
  { session, paths, message, expect }: Params<"commit">,
): Promise<Committed> {
  const confine = await work.confineOf(session);
  if (expect) await assertVersions(confine, paths, expect);
  return commitFiles(confine, paths, message);
}

/** A file that no longer differs from the last commit passes, since it adds nothing to this one. */
async function assertVersions(confine: Confine, paths: string[], versions: string[]): Promise<void> {
  const chosen = new Set(paths.map((path) => confine.inside(path)));
  const expected = new Set(versions);
  const { files } = await changes(confine, { detailed: true });
  const changed = files.filter(({ path, version = "" }) => chosen.has(path) && !expected.has(version));
  if (changed.length === 0) return;
  const names = someOf(changed.map(({ path }) => path));
  throw new PierError("changed", `These have changed since they were listed: ${names}. Nothing was committed.`);
}
