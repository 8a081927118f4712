/** Works out the result of a prompt that has none stored: one that was imported, forked, or run by an older release. */

import { PierError } from "../../../protocol/errors.ts";
import type { Item } from "../../../protocol/items.ts";
import { type Exchange, exchangeOf, failureIn } from "../../../protocol/outcome.ts";
import type { Actor } from "../../../protocol/people.ts";
import { nextTurn } from "../../common/clock.ts";
import type { Store } from "../../store/store.ts";
import type { StoredView } from "../deps.ts";
import { endingFor } from "./endings.ts";
import { type ResultReport, totalUsage } from "./report.ts";

const UNKNOWN_AUTHOR: Actor = { name: "", role: "owner" };

/**
 * @param named By default, the last prompt of the current branch.
 * @param runsInTerminal A terminal that holds the session is running it, or may be.
 */
export async function resultFromTranscript(
  store: Store,
  { session, state }: StoredView,
  named: string | undefined,
  runsInTerminal: boolean,
): Promise<ResultReport> {
  const [first, ...later] = await itemsFromPrompt(store, session.id, state.head, named);
  const prompt = first?.replaces ?? first?.id ?? "";
  const exchange = first && exchangeAfter(first, prompt, later);
  if (!exchange) {
    const message = named === undefined ? "This session has had no prompt." : "This session has no such prompt.";
    throw new PierError("not_found", message);
  }

  const replies = exchange.items.filter((item) => item.kind === "assistant");
  const common = { prompt, usage: totalUsage(replies.map(({ usage }) => usage)), output: null };
  const runsHere = ["prompt", "continue", "extension"].includes(state.run?.task.type ?? "");
  const goesOn = !exchange.over && (runsHere || runsInTerminal);
  const nextIsStarting = state.run?.task.type === "prompt" && state.run.task.id !== prompt;
  if (goesOn && !nextIsStarting) return { ...common, status: "running", reply: null, error: null };

  const { outcome, error } = endingFor(failureIn(exchange));
  return { ...common, status: outcome, reply: replies.at(-1)?.id ?? null, error };
}

/** Imported prompts have no author, which `exchangeOf` needs in order to see where the next exchange begins. */
function exchangeAfter(first: Item, prompt: string, later: Item[]): Exchange | undefined {
  const attributed = first.by ? later : later.map((item) => ({ ...item, by: UNKNOWN_AUTHOR }));
  return exchangeOf([{ ...first, replaces: prompt }, ...attributed], prompt);
}

/** The prompt's item and all that follow it, or nothing if the branch has no such prompt. */
async function itemsFromPrompt(
  store: Store,
  session: string,
  head: string | null,
  named: string | undefined,
): Promise<Item[]> {
  const newestFirst: Item[] = [];
  for (let from = head; from !== null; ) {
    const page = await store.page(session, from);
    for (const item of page.toReversed()) {
      // Only a notice's text decides the result, and a whole session's text might not fit in memory.
      newestFirst.push(item.kind === "notice" ? item : { ...item, content: [] });
      const isPrompt = item.kind === "user" || (item.kind === "notice" && item.code === "command");
      if (isPrompt && (named === undefined || named === (item.replaces ?? item.id))) return newestFirst.reverse();
    }
    from = page[0]?.parent ?? null;
    await nextTurn();
  }
  return [];
}
