/**
 * Committing and pushing. Hooks can take minutes, so neither goes through the session's admission, where it would hold
 * up every prompt.
 */

import type { Params, Result } from "../../protocol/commands.ts";
import { KeyedQueue } from "../common/keyed-queue.ts";
import type { Command } from "../store/receipts.ts";
import { Confine } from "../workspace/confine.ts";
import { commitFiles } from "../workspace/review/commit.ts";
import { branchStatus, pushBranch } from "../workspace/review/push.ts";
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
  return branchStatus((await workflow.confineOf(session)).root);
}

export async function commit(
  workflow: Workflow,
  params: Params<"commit">,
  command: Command,
): Promise<Result<"commit">> {
  const { session, paths, message } = params;
  const { outcome, output } = await once(workflow, session, command, async (confine) => {
    const { commit: id, files, output } = await commitFiles(confine, paths, message);
    const [subject] = message.trim().split(/\r?\n/);
    const deed = `committed ${counted(files, "file")} as ${id.slice(0, 7)}: ${subject}`;
    return { outcome: id, output, code: "committed", deed };
  });
  return { commit: outcome, output };
}

export async function push(workflow: Workflow, { session }: Params<"push">, command: Command): Promise<Result<"push">> {
  const { outcome, output } = await once(workflow, session, command, async ({ root }) => {
    const { what, output, pullRequestUrl } = await pushBranch(root);
    return { outcome: pullRequestUrl ?? "", output, code: "pushed", deed: `pushed ${what}.` };
  });
  return { output, pullRequestUrl: outcome || null };
}

function once(
  { sessions, settings, running }: Workflow,
  id: string,
  command: Command,
  work: (confine: Confine) => Promise<Done>,
): Promise<Pick<Done, "outcome" | "output">> {
  return sessions.use(id, async (session) => {
    let output = "";
    const outcome = await sessions.receipts.once(id, command, async (receiptFor) => {
      const confine = new Confine(await session.checkDirectory(), settings.folder);
      const done = await queue.run(confine.root, () => running.withGit(confine.root, () => work(confine)));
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
