/** Moves a session to another place in its tree. */

import type { ImageContent } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Chore } from "../../common/work.ts";
import { parts } from "../transcript/items.ts";

type Navigation = Extract<Chore, { type: "navigate" }>;

export async function navigate(session: AgentSession, { item, tip, summarize, before }: Navigation): Promise<void> {
  if (before) return void (await rewindTo(session, item));
  const { sessionManager } = session;
  const target = tip ? lastVisitedBelow(session, item) : item;
  if (target === sessionManager.getLeafId()) return;

  const { summaryEntry, aborted } = await moveTo(session, target, summarize);
  // If the target is a prompt, pi stops just before it so that it can be rewritten. Move on to the prompt itself.
  if (aborted || summaryEntry || sessionManager.getLeafId() === target) return;
  sessionManager.branch(target);
  session.refreshContext();
}

/** Moves to just before a prompt, and returns that prompt's images. */
export async function rewindTo(session: AgentSession, prompt: string): Promise<ImageContent[]> {
  await moveTo(session, prompt, false);
  const entry = session.sessionManager.getEntry(prompt);
  const content = entry?.type === "message" && entry.message.role === "user" ? entry.message.content : [];
  return parts(content).filter((part) => part.type === "image");
}

async function moveTo(
  session: AgentSession,
  target: string,
  summarize: boolean,
): ReturnType<AgentSession["navigateTree"]> {
  const outcome = await session.navigateTree(target, { summarize });
  if (outcome.cancelled && !outcome.aborted) throw new Error("An extension cancelled the move.");
  return outcome;
}

/** Every move appends an entry, so a subtree's last entry is where the session was when it left that subtree. */
function lastVisitedBelow({ sessionManager }: AgentSession, root: string): string {
  const subtree = new Set<string | null>([root]);
  let last = root;
  for (const { id, parentId } of sessionManager.getEntries()) {
    if (!subtree.has(parentId)) continue;
    subtree.add(id);
    last = id;
  }
  return last;
}
