/** Follows a conversation's turns through its commits, and puts each reply in the outbox in the commit that stores it. */

import type { Environment } from "../session/environment.ts";
import type { Ledger } from "../session/ledger.ts";
import type { Change, Chat, NewEntry } from "../store/store.ts";
import { Draft, findOne } from "./records.ts";
import { replyIn } from "./wording.ts";

export const STAY_SILENT = "stay_silent";

export async function withReplies({ store, clock }: Environment, ledger: Ledger, change: Change): Promise<Change> {
  if (!change.entries) return change;
  const { id: session } = ledger.session;
  const draft = new Draft(session, change.state?.chat ?? (ledger.state.chat as Chat), clock.now());
  const { chat } = draft;

  for (const entry of change.entries) {
    const { item } = entry;
    const queued = item?.kind === "user" ? ledger.queue.find(({ id }) => id === item.replaces) : undefined;
    const task = ledger.state.run?.task;
    const steers = queued?.mode === "steer" && !(task?.type === "prompt" && task.id === queued.id);
    // A run that the owner begins in the browser has no turn, so its reply stays there.
    if (queued && !steers) chat.turn = (await store.prompt(session, queued.id)).turn ?? null;

    const { turn } = chat;
    if (!turn) continue;
    if (item?.kind === "tool" && item.name === STAY_SILENT && !item.failed) chat.turn = { ...turn, silent: true };
    if (item?.kind !== "assistant" || turn.silent || !["stop", "length"].includes(item.stopReason)) continue;

    const found = await Promise.all((turn.attachments ?? []).map((id) => findOne(store, session, "attachment", id)));
    const [text, parts] = [replyIn(textIn(entry)), found.filter((part) => part !== undefined)];
    if (text === "" && parts.length === 0) continue;
    draft.reply(text, turn.replyTo, parts);
    chat.turn = { ...turn, attachments: [] };
    chat.lastReply = { at: draft.now, to: turn.sender.id, since: 0 };
  }
  return draft.over(change);
}

/** From the entry, since an item holds only the start of a long text. */
function textIn({ json }: NewEntry): string {
  const { content } = JSON.parse(json).message as { content: { type: string; text?: string }[] };
  return content.flatMap(({ type, text }) => (type === "text" ? (text ?? "") : [])).join("\n");
}
