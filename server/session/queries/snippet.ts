/** Extracts the text around a match. The index says only that an item matches, not where in the item. */

import type { Block } from "../../../protocol/items.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { decodeText, normalize } from "../../../protocol/text.ts";
import { nextTurn } from "../../common/clock.ts";
import { SEARCHED_BYTES } from "../../common/entries.ts";
import { UNSPACED } from "../../common/unspaced.ts";
import type { Store } from "../../store/store.ts";
import { wholeValue } from "./history.ts";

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

/** A letter or digit that forms one word with its neighbours, as the index sees it. */
const JOINING = `[[\\p{L}\\p{N}]--${UNSPACED.source}]`;
const IS_JOINING = new RegExp(JOINING, "v");

/**
 * Matches any of the phrases in decomposed text, as whole words and with any accents on their letters.
 *
 * @param prefix The last word may be the start of a longer one.
 */
export function patternFor(phrases: string[], prefix: boolean): RegExp {
  // One character can decompose into many letters, and each letter makes the pattern slower.
  const share = Math.max(Math.ceil(LIMITS.queryLength / phrases.length), 20);
  const alternatives = phrases.map((phrase, index) => {
    const letters = normalize(phrase, "NFKD").replace(/\p{M}/gu, "");
    const isOpen = letters.length > share || (prefix && index === phrases.length - 1);
    return sourceFor(letters.slice(0, share).match(/[\p{L}\p{N}]+/gu) ?? [], isOpen);
  });
  return new RegExp(alternatives.join("|"), "iv");
}

/** @param isOpen More letters may follow the last word. */
function sourceFor(words: string[], isOpen: boolean): string {
  const [first = "", ...rest] = words.map((word) => [...word].join("\\p{M}*")).join("[^\\p{L}\\p{N}]{1,8}");
  const last = [...words.join("")].at(-1) ?? "";
  // Looking back only once the first letter has matched is many times faster than doing so at every position.
  const start = IS_JOINING.test(first) ? `(?<!${JOINING}\\p{M}*.)` : "";
  const end = IS_JOINING.test(last) && !isOpen ? `(?!\\p{M}*${JOINING})` : "";
  return first + start + rest.join("") + end;
}

/** Returns the text around the match, or the start of the item if the pattern is not found. */
export async function snippetOf(store: Store, session: string, content: Block[], pattern: RegExp): Promise<string> {
  const blocks = content.filter((block) => block.type !== "image" && block.type !== "details");
  const text = blocks.map((block) => readable(block.type, block.text)).join("\n");
  await nextTurn();
  const at = text.search(pattern);
  const found = at === -1 ? await findInLongValues(store, session, blocks, pattern) : { text, at };
  return cut(found ?? { text, at: 0 });
}

async function findInLongValues(
  store: Store,
  session: string,
  blocks: TextBlock[],
  pattern: RegExp,
): Promise<Found | undefined> {
  let room: number = SEARCHED_BYTES;
  for (const { type, full } of blocks) {
    if (!full || room <= 0) continue;
    const whole = decodeText(await wholeValue(store, session, { id: full.id, bytes: Math.min(full.bytes, room) }));
    room -= full.bytes;

    for (let start = 0; start < whole.length; start += WINDOW_LENGTH) {
      const text = readable(type, whole.slice(Math.max(0, start - OVERLAP), start + WINDOW_LENGTH + OVERLAP));
      const at = text.search(pattern);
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
