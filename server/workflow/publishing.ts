/**
 * Committing and pushing. Hooks can take minutes, so neither goes through the session's admission, where it would hold
 * up every prompt.
 */

import type { Params, Result } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import { KeyedQueue } from "../common/keyed-queue.ts";
import type { Command } from "../store/receipts.ts";
import { Confine } from "../workspace/confine.ts";
import { commitAt } from "../workspace/git/commits.ts";
import { changes } from "../workspace/review/changes.ts";
import { commitFiles } from "../workspace/review/commit.ts";
import { branchStatus, pushBranch } from "../workspace/review/push.ts";
import { publicationOf, recorded } from "./publications.ts";
import { counted, someOf } from "./wording.ts";
import type { Workflow } from "./workflow.ts";

/** By directory. git would refuse the second of two commits that overlap, with a message about a lock. */
const queue = new KeyedQueue();

interface Done {
  /** The answer to give if the command is sent again. */
  outcome: string;
  output: string;
  code: string;
  /** What the person did, for the transcript. */
  deed: string;
}

export async function branch(workflow: Workflow, { session }: Params<"branch">): Promise<Result<"branch">> {
  const { root } = await workflow.confineOf(session);
  const status = await branchStatus(root);
  const publication = publicationOf(session, status.head ?? (await commitAt(root)));
  return { ...status, ...(publication && { publication }) };
}

export async function commit(
  workflow: Workflow,
  params: Params<"commit">,
  command: Command,
): Promise<Result<"commit">> {
  const { session, paths, message, expect } = params;
  const { outcome, output } = await once(workflow, session, "commit", command, async (confine) => {
    if (expect) await assertVersions(confine, paths, expect);
    const { commit: id, files, output } = await commitFiles(confine, paths, message);
    const [subject] = message.trim().split(/\r?\n/);
    const deed = `committed ${counted(files, "file")} as ${id.slice(0, 7)}: ${subject}`;
    return { outcome: id, output, code: "committed", deed };
  });
  return { commit: outcome, output };
}

export async function push(workflow: Workflow, params: Params<"push">, command: Command): Promise<Result<"push">> {
  let pushed: Pick<Result<"push">, "branch" | "remote"> = {};
  const { outcome, output } = await once(workflow, params.session, "push", command, async ({ root }) => {
    const { output, pullRequestUrl, ...target } = await pushBranch(root, params.expect);
    pushed = target;
    const deed = `pushed ${target.branch} to ${target.remote}.`;
    return { outcome: pullRequestUrl ?? "", output, code: "pushed", deed };
  });
  return { ...pushed, output, pullRequestUrl: outcome || null };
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

function once(
  { sessions, settings, running }: Workflow,
  id: string,
  action: "commit" | "push",
  command: Command,
  work: (confine: Confine) => Promise<Done>,
): Promise<Pick<Done, "outcome" | "output">> {
  return sessions.use(id, async (session) => {
    let output = "";
    const outcome = await sessions.receipts.once(id, command, async (receiptFor) => {
      const confine = new Confine(await session.checkDirectory(), settings.folder);
      const { root } = confine;
      const inTurn = (): Promise<Done> => queue.run(root, () => running.withGit(root, () => work(confine)));
      const done = await recorded(id, action, root, inTurn);
      output = done.output;
      const { by } = command;
      await session.note(
        { type: "notice", code: done.code, text: `${by.name} ${done.deed}`, by },
        receiptFor(done.outcome),
      );
      return done.outcome;
    });
    return { outcome, output };
  });
}
