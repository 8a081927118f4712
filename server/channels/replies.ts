/** Tracks a conversation's turns as they are committed. A reply enters the outbox in the commit that stores it. */

import { replyTextIn } from "../common/entries.ts";
import type { Change, Chat, ChatTurn, QueuedPrompt, Run } from "../common/state.ts";
import type { Deps, StoredView } from "../session/index.ts";
import type { Store } from "../store/store.ts";
import { replyIn } from "./agent/prompts.ts";
import { STAY_SILENT } from "./agent/tools.ts";
import { Draft, findOne } from "./records.ts";

export async function withReplies({ store, clock }: Deps, stored: StoredView, change: Change): Promise<Change> {
  if (!change.entries && !change.dequeue) return change;
  const { id: session } = stored.session;
  const { run } = stored.state;
  const draft = new Draft(session, change.state?.chat ?? (stored.state.chat as Chat), clock.now());
  const { chat } = draft;

  // Entries that arrive outside a run, as in an import, are not replies to the chat.
  for (const entry of run ? (change.entries ?? []) : []) {
    const { item } = entry;
    const queued = item?.kind === "user" ? stored.queue.find(({ id }) => id === item.replaces) : undefined;
    if (queued && chat.turn && steers(queued, chat.turn, run)) chat.turn = { ...chat.turn, held: undefined };
    // A run that the owner begins in the browser has no turn, so its reply is not sent to the chat.
    else if (queued) chat.turn = (await store.prompt(session, queued.id)).turn ?? null;

    const { turn } = chat;
    if (!turn || turn.silent) continue;
    if (item?.kind === "tool" && item.name === STAY_SILENT && !item.failed) chat.turn = { ...turn, silent: true };
    if (item?.kind === "assistant" && ["stop", "length"].includes(item.stopReason)) {
      chat.turn = { ...turn, held: replyIn(replyTextIn(entry), turn.addressed) };
    }
  }

  const gone = [...(change.dequeue ?? []), ...(change.demote ?? [])];
  const steerWaits = stored.queue.some(({ id, mode }) => mode === "steer" && !gone.includes(id));
  if (!steerWaits) await release(store, draft);
  return draft.over(change);
}

/** Whether the prompt came in time to shape this turn's reply. */
function steers({ id, mode }: QueuedPrompt, turn: ChatTurn, run: Run | null): boolean {
  const beginsRun = run?.task.type === "prompt" && run.task.id === id;
  return mode === "steer" && !turn.answered && (turn.held !== undefined || !beginsRun);
}

async function release(store: Store, draft: Draft): Promise<void> {
  const { chat, session } = draft;
  if (chat.turn?.held === undefined) return;
  const { held: text, attachments = [], ...turn } = chat.turn;
  chat.turn = { ...turn, answered: true };
  const found = await Promise.all(attachments.map((id) => findOne(store, session, "attachment", id)));
  const parts = found.filter((part) => part !== undefined);
  if (text === "" && parts.length === 0) return;
  draft.reply(text, turn.replyTo, parts);
  chat.lastReply = { at: draft.now, to: turn.sender.id, since: 0 };
}
