/** What checkpoints need to know of a session's transcript. */

import { PierError } from "../../../protocol/errors.ts";
import type { Item } from "../../../protocol/items.ts";
import { nextTurn } from "../../common/clock.ts";
import { findSession, type StoredView } from "../../session/index.ts";
import type { TranscriptStore } from "./deps.ts";

/** The newest item, from `head` back, that passes `test`. */
export async function findBack(
  store: TranscriptStore,
  session: string,
  head: string | null,
  test: (item: Item) => boolean,
): Promise<Item | undefined> {
  let from = head;
  while (from !== null) {
    const page = await store.page(session, from);
    const found = page.findLast(test);
    if (found) return found;
    from = page[0]?.parent ?? null;
    await nextTurn();
  }
  return undefined;
}

/** @param id The id of the prompt's item or, on the current branch, the id that `prompt` answered with. */
export async function findPrompt(store: TranscriptStore, session: string, id: string): Promise<Item> {
  const { head } = (await findSession(store, session)).state;
  const item = (await store.item(session, id)) ?? (await findBack(store, session, head, (one) => one.replaces === id));
  if (!item) throw new PierError("not_found", "That prompt is not in this session.");
  if (item.kind !== "user") throw new PierError("invalid_request", "That item is not a prompt. Name a user item.");
  return item;
}

/** A tool waits for `hasActed`, so it reads no more items than this. */
const MOST_ITEMS_READ = 1000;

/**
 * Whether the session has run a tool or a shell command. What a fork copied from its source does not count. A session
 * that is too long to tell is taken to have done so.
 */
export async function hasActed(store: TranscriptStore, { session, state }: StoredView): Promise<boolean> {
  let read = 0;
  const acts = ({ kind }: Item): boolean => kind === "tool" || kind === "shell" || ++read > MOST_ITEMS_READ;
  const inherited = ({ time }: Item): boolean => time < session.createdAt;
  const found = await findBack(store, session.id, state.head, (item) => acts(item) || inherited(item));
  return found !== undefined && !inherited(found);
}

/** `prompt`, and every prompt that was sent after it on any branch, each with whether it led to a tool call. */
export async function promptsFrom(
  store: TranscriptStore,
  session: string,
  prompt: string,
): Promise<Map<string, boolean>> {
  const usedTools = new Map([[prompt, false]]);
  let current = prompt;
  let after: string | undefined = prompt;
  while (after !== undefined) {
    const nodes = await store.tree(session, after);
    for (const { id, kind } of nodes) {
      if (kind === "user") current = id;
      if (kind === "user" || kind === "tool") usedTools.set(current, kind === "tool");
    }
    after = nodes.at(-1)?.id;
    await nextTurn();
  }
  return usedTools;
}
