/** `pier abort` and `pier rm`. */

import type { LiveItem, Pier, Session } from "../index.ts";
import { sessionId } from "./ids.ts";
import { warn } from "./terminal.ts";

/** Having nothing to stop is no failure, since the run may have ended a moment ago. */
export async function abortSession(pier: Pier, given: string): Promise<void> {
  const session = await pier.attach(await sessionId(pier, given));
  if (session.view.run === null && !session.view.live.some(isRunningShell))
    warn(`session ${session.id} is not running`);
  await stopWork(session);
}

/** Prints the whole id of each session that it has deleted. */
export async function removeSessions(pier: Pier, given: string[]): Promise<void> {
  // Every session is found first, so that a mistake in one id deletes nothing.
  const worktrees = new Map<string, string | undefined>();
  for (const start of given) {
    const session = await pier.attach(await sessionId(pier, start));
    worktrees.set(session.id, session.snapshot.worktree?.path);
    session.detach();
  }
  for (const [id, worktree] of worktrees) {
    await pier.delete(id);
    process.stdout.write(`${id}\n`);
    if (worktree) warn(`deleting a session does not remove its worktree, ${worktree}`);
  }
}

/** Stops the run and the shell command, whichever there are. */
export async function stopWork(session: Session): Promise<void> {
  const shell = session.view.live.find(isRunningShell);
  await Promise.all([session.abort(), shell && session.abortShell(shell.id)]);
}

export function isRunningShell(item: LiveItem): boolean {
  return item.kind === "shell" && item.status === "running";
}
