/**
 * Committing and pushing. Hooks can take minutes, so neither goes through the session's admission, where it would hold
 * up every prompt.
 */

import type { Params, Result } from "../../protocol/commands.ts";
import { KeyedQueue } from "../common/keyed-queue.ts";
import { notInSandbox } from "../common/sandbox.ts";
import { findSession } from "../session/index.ts";
import type { Command } from "../store/receipts.ts";
import { pushBranch } from "../workspace/review/push.ts";
import { publicationOf, recorded } from "./publications.ts";
import { counted } from "./wording.ts";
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
  const status = await workflow.operate("branch", { session });
  const publication = publicationOf(session, status.head ?? (await workflow.operate("lastCommit", { session })));
  return { ...status, ...(publication && { publication }) };
}

export async function commit(
  workflow: Workflow,
  params: Params<"commit">,
  command: Command,
): Promise<Result<"commit">> {
  const { session, message } = params;
  const { outcome, output } = await once(workflow, session, "commit", command, async () => {
    const { commit: id, files, output } = await workflow.operate("commit", params);
    const [subject] = message.trim().split(/\r?\n/);
    const deed = `committed ${counted(files, "file")} as ${id.slice(0, 7)}: ${subject}`;
    return { outcome: id, output, code: "committed", deed };
  });
  return { commit: outcome, output };
}

export async function push(workflow: Workflow, params: Params<"push">, command: Command): Promise<Result<"push">> {
  const { state } = await findSession(workflow.deps.store, params.session);
  if (state.sandbox) throw notInSandbox("Only the owner can push its commits, by taking them out");
  let pushed: Pick<Result<"push">, "branch" | "remote"> = {};
  const { outcome, output } = await once(workflow, params.session, "push", command, async () => {
    const { root } = await workflow.confineOf(params.session);
    const { output, pullRequestUrl, ...target } = await pushBranch(root, params.expect);
    pushed = target;
    const deed = `pushed ${target.branch} to ${target.remote}.`;
    return { outcome: pullRequestUrl ?? "", output, code: "pushed", deed };
  });
  return { ...pushed, output, pullRequestUrl: outcome || null };
}

export function once(
  workflow: Workflow,
  id: string,
  action: "commit" | "push",
  command: Command,
  work: () => Promise<Done>,
): Promise<Pick<Done, "outcome" | "output">> {
  const { sessions, running } = workflow;
  return sessions.use(id, async (session) => {
    let output = "";
    const outcome = await sessions.receipts.once(id, command, async (receiptFor) => {
      const root = await session.checkDirectory();
      const inTurn = (): Promise<Done> => queue.run(root, () => running.withGit(root, work));
      const done = await recorded(id, action, () => workflow.operate("lastCommit", { session: id }), inTurn);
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
