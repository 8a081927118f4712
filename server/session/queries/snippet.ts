/** Extracts the text around a match. The index says only that an item matches, not where in the item. */

import type { Block } from "../../../protocol/items.ts";
import { decodeText, normalize } from "../../../protocol/text.ts";
import { nextTurn } from "../../common/clock.ts";
import { SEARCHED_BYTES } from "../../common/entries.ts";
import type { Store } from "../../store/store.ts";
import { wholeValue } from "./history.ts";
import type { PhraseFinder } from "./phrase-finder.ts";

const BEFORE_MATCH = 40;
const SNIPPET_LENGTH = 160;

/** Long text is searched a window at a time, with a turn of the event loop between. */
const WINDOW_LENGTH = 16 * 1024;
/** Windows overlap by this much, so that a match and its snippet fit in the window in which the match begins. */
const OVERLAP = 2048;

type TextBlock = Exclude<Block, { type: "image" | "details" }>;

interface Found {
  text: string;
  at: number;
}

/** Returns the text around the match, or the start of the item if no phrase is found. */
export async function snippetOf(
  store: Store,
  session: string,
  content: Block[],
  finder: PhraseFinder,
): Promise<string> {
  const blocks = content.filter((block) => block.type !== "image" && block.type !== "details");
  const text = blocks.map((block) => readable(block.type, block.text)).join("\n");
  const at = finder.indexIn(text);
  const found = at === -1 ? await findInLongValues(store, session, blocks, finder) : { text, at };
  return cut(found ?? { text, at: 0 });
}

async function findInLongValues(
  store: Store,
  session: string,
  blocks: TextBlock[],
  finder: PhraseFinder,
): Promise<Found | undefined> {
  let room: number = SEARCHED_BYTES;
  for (const { type, full } of blocks) {
    if (!full || room <= 0) continue;
    const whole = decodeText(await wholeValue(store, session, { id: full.id, bytes: Math.min(full.bytes, room) }));
    room -= full.bytes;

    for (let start = 0; start < whole.length; start += WINDOW_LENGTH) {
      const text = readable(type, whole.slice(Math.max(0, start - OVERLAP), start + WINDOW_LENGTH + OVERLAP));
      const at = finder.indexIn(text);
      const nearEnd = at > text.length - SNIPPET_LENGTH && start + WINDOW_LENGTH + OVERLAP < whole.length;
      if (at !== -1 && !nearEnd) return { text, at };
      await nextTurn();
    }
  }
  return undefined;
}

/**
 * Matches an escape, or a quotation mark with the brackets and commas around it. The limit of 8 keeps the time linear
 * on a long run of `[`.
 */
const JSON_SYNTAX = /\\(["\\])|\\.|[{[]{0,8}"[\]},]*/g;

/** Returns the text in decomposed form. A tool call's arguments also lose the escapes and punctuation of JSON. */
function readable(type: TextBlock["type"], text: string): string {
  return normalize(type === "toolCall" ? text.replace(JSON_SYNTAX, (_, kept = " ") => kept) : text, "NFD");
}

function cut({ text, at }: Found): string {
  const start = Math.max(0, at - BEFORE_MATCH);
  const end = start + SNIPPET_LENGTH;
  const words = text
    .slice(start, end)
    .replace(/\p{Cs}/gu, "")
    .replace(/\s+/g, " ")
    .trim();
  return `${start > 0 ? "…" : ""}${words}${end < text.length ? "…" : ""}`.normalize("NFC");
}
