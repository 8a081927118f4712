/** Tells a person at a terminal, or a script's log, what holds an agent up or is missing from it. */

import { setTimeout as delay } from "node:timers/promises";
import type { Pier, Session } from "../index.ts";
import { connectTo, type Located } from "./locate.ts";
import { warn } from "./terminal.ts";

const LAST_SNAPSHOT_MS = 1000;
const WAITING = "every worker is busy, so the agent waits for one";
const OUT_OF_REACH = "the terminal that holds this session is out of reach, so prompts wait for it or for a takeover";
const SHARED = "another session is running in this directory; --worktree gives a new session files of its own";

/** Says each thing once, however many snapshots repeat it. Returns a function that stops the reports. */
export function reportStartup(session: Session, tell: (message: string) => void = warn): () => void {
  const told = new Set<string>();
  const report = (): void => {
    const { starting, othersRunning, hold, extensionErrors = [] } = session.snapshot;
    const messages = extensionErrors.map(({ path, error }) => `an extension did not load: ${path}: ${error}`);
    if (starting?.waiting) messages.push(WAITING);
    if (othersRunning) messages.push(SHARED);
    if (hold && !hold.reachable) messages.push(OUT_OF_REACH);
    for (const message of messages) {
      if (!told.has(message)) tell(message);
      told.add(message);
    }
  };
  report();
  return session.subscribe(report);
}

/**
 * Reports on a session while `work` runs. pi's dialects have no record for these reports, so this watches the session
 * on a connection of its own. A failure of that connection does not affect `work`.
 */
export async function withStartupReports(server: Located, id: string, work: () => Promise<void>): Promise<void> {
  const pier = await connectTo(server).catch(() => undefined);
  await pier?.attach(id).then(reportStartup, () => {});
  try {
    await work();
  } finally {
    if (pier?.status === "live") await catchUp(pier, id);
    pier?.close();
  }
}

/** Short work can end before its snapshot has come. Attaching resolves only when the newest snapshot has. */
async function catchUp(pier: Pier, id: string): Promise<void> {
  const attached = pier.attach(id).catch(() => {});
  await Promise.race([attached, delay(LAST_SNAPSHOT_MS, undefined, { ref: false })]);
}
