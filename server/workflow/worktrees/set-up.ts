/** Prepares a session's worktree as its project asks, once the project is trusted. */

import { messageOf } from "../../../protocol/errors.ts";
import type { Actor } from "../../../protocol/people.ts";
import { findRecord, projectPathOf } from "../../common/worktree-records.ts";
import { isTrusted, type Session } from "../../session/index.ts";
import { copyIn, readSetUp } from "../../workspace/worktrees/set-up.ts";
import { someOf } from "../wording.ts";
import type { Workflow } from "../workflow.ts";

const UNTRUSTED = "The project's set-up for worktrees waits until the project is trusted.";

/**
 * Each part has a fixed key, so this can be called again, after a crash or when trust is given, and does nothing twice.
 * A failure is reported in the transcript.
 * @param remarks What else to say about the worktree.
 */
export function setUp(workflow: Workflow, id: string, by: Actor, remarks: string[] = []): Promise<void> {
  return workflow.sessions.use(id, async (session) => {
    const said = [...remarks];
    const record = findRecord(workflow.settings.folder, session.state.worktree?.path ?? "/");
    const round = record?.restorations ?? 0;
    // A fork that shares its source's worktree finds it already set up.
    const isOwn = record?.session === id;
    try {
      const command = isOwn ? await copyFiles(workflow, session, round, said) : undefined;
      await tell(session, said.splice(0));
      if (command) await session.startSetUp({ key: `worktree set-up ${round}`, content: null, by }, command);
    } catch (error) {
      await tell(session, [...said, `The worktree could not be set up. ${messageOf(error)}`]);
    }
  });
}

/** Resolves with the command that is to run next, if there is one. */
async function copyFiles(
  workflow: Workflow,
  session: Session,
  round: number,
  said: string[],
): Promise<string | undefined> {
  const cwd = await session.checkDirectory();
  const project = projectPathOf(workflow.settings.folder, cwd);
  const steps = await readSetUp(project);
  if (!steps) return undefined;
  const trusted = await isTrusted(workflow.deps, project, session.state.trusted);
  const once = (key: string, effect: () => Promise<unknown>): Promise<string> =>
    session.admit({ key: `worktree ${key} ${round}`, content: null }, async (admitted) => {
      await effect();
      await admitted.commit(() => ({ receipt: admitted.receipt() }));
      return undefined;
    });

  if (!trusted) {
    await once("waits", async () => said.push(UNTRUSTED));
    return undefined;
  }
  await once("copy", async () => {
    const copied = await copyIn(project, cwd, steps.copy ?? []);
    if (copied.length > 0) said.push(`Copied into the worktree: ${someOf(copied)}.`);
  });
  return steps.setup?.trim() || undefined;
}

async function tell(session: Session, sentences: string[]): Promise<void> {
  if (sentences.length > 0) await session.note({ type: "notice", code: "worktree", text: sentences.join(" ") });
}
