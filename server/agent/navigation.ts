/** Moves a session to another place in its tree. */

import type { ImageContent } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Chore } from "../store/store.ts";
import { parts } from "./items.ts";

type Navigation = Extract<Chore, { type: "navigate" }>;

export async function navigate(session: AgentSession, { item, tip, summarize }: Navigation): Promise<void> {
  const { sessionManager } = session;
  const target = tip ? lastVisitedBelow(session, item) : item;
  if (target === sessionManager.getLeafId()) return;

  const { summaryEntry, aborted } = await moveTo(session, target, summarize);
  // pi stops just before a prompt, for the person to write it anew.
  if (aborted || summaryEntry || sessionManager.getLeafId() === target) return;
  sessionManager.branch(target);
  session.refreshContext();
}

/** Moves to just before a prompt, and returns the images that it had. */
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

/** Every move appends an entry, so the last one in a subtree is where the session was when it left. */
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
