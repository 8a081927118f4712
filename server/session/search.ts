/** Searches names and then transcripts, and cuts a snippet for each hit. */

import type { Params, Result } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import type { Hit } from "../../protocol/finding.ts";
import type { Reference } from "../../protocol/items.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { decodeText } from "../../protocol/text.ts";
import type { Match, Query, Store } from "../store/store.ts";
import { wholeValue } from "./reading.ts";

const BEFORE_MATCH = 40;
const SNIPPET_LENGTH = 160;

type Position = Pick<Query, "prefix" | "after">;

export async function search(store: Store, { query, session, cursor }: Params<"search">): Promise<Result<"search">> {
  const phrases = phrasesOf(query);
  if (phrases.length === 0) return { hits: [], next: null };

  let position = cursor === undefined ? { prefix: false, after: undefined } : fromCursor(cursor);
  let matches = await findMatches(store, phrases, session, position);
  // A prefix costs as much as all that it matches, so it is tried only when whole words find little.
  if (cursor === undefined && matches.length <= LIMITS.searchHits && !/["”]\s*$/.test(query)) {
    position = { prefix: true, after: undefined };
    matches = await findMatches(store, phrases, session, position);
  }

  const page = matches.slice(0, LIMITS.searchHits);
  const last = page.at(-1);
  const hits = await Promise.all(page.map((match) => toHit(store, match, phrases)));
  const more = last && matches.length > page.length;
  return { hits, next: more ? JSON.stringify([position.prefix, last.session.id, last.item]) : null };
}

/** Words, or what is between quotation marks. Nothing else has a special meaning. */
function phrasesOf(query: string): string[] {
  const found = [...query.matchAll(/["“]([^"“”]*)["”]|\S+/g)].map(([word, quoted]) => quoted ?? word);
  return found.filter((phrase) => /[\p{L}\p{N}]/u.test(phrase));
}

/** One more than a page, if there are that many. */
async function findMatches(
  store: Store,
  phrases: string[],
  session: string | undefined,
  { prefix, after }: Position,
): Promise<Match[]> {
  const query = { phrases, prefix, session, limit: LIMITS.searchHits + 1 };
  if (after?.item) return store.search({ ...query, among: "items", after });
  const names = await store.search({ ...query, among: "names", after });
  return names.concat(await store.search({ ...query, among: "items", after: undefined }));
}

function fromCursor(cursor: string): Position {
  try {
    const [prefix, session, item] = JSON.parse(cursor) as unknown[];
    if (typeof session === "string" && (typeof item === "string" || item === null)) {
      return { prefix: prefix === true, after: { session, item } };
    }
  } catch {
    // Refused below.
  }
  throw new PierError("invalid_request", "That is not a cursor. Pass the `next` of an earlier page.");
}

async function toHit(store: Store, { session, item }: Match, phrases: string[]): Promise<Hit> {
  if (item === null) return { session, item, snippet: session.name ?? "" };

  const found = await store.item(session.id, item);
  const blocks = found?.content.filter((block) => block.type !== "image" && block.type !== "details") ?? [];
  const pattern = new RegExp(phrases.map(toPattern).join("|"), "iu");
  let text = blocks.map((block) => readable(block.type, block.text)).join("\n");
  for (const { type, full } of blocks) {
    if (full && !pattern.test(text)) text = readable(type, await startOf(store, session.id, full));
  }
  return { session, item, snippet: snippetOf(text, text.search(pattern)).normalize("NFC") };
}

/** Decomposed, and for a call's arguments, without the escapes and punctuation of JSON. */
function readable(type: string, text: string): string {
  const plain = type === "toolCall" ? text.replace(/\\(["\\])|\\.|[{[]*"[\]},]*/g, (_, kept = " ") => kept) : text;
  return plain.normalize("NFD");
}

/** Matches decomposed text, with any accents on its letters. */
function toPattern(phrase: string): string {
  const words =
    phrase
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .match(/[\p{L}\p{N}]+/gu) ?? [];
  return words.map((word) => [...word].join("\\p{M}*")).join("[^\\p{L}\\p{N}]{1,8}");
}

/** As much of a value as is indexed. */
async function startOf(store: Store, session: string, { id, bytes }: Reference): Promise<string> {
  return decodeText(await wholeValue(store, session, { id, bytes: Math.min(bytes, LIMITS.promptBytes) }));
}

function snippetOf(text: string, at: number): string {
  const start = Math.max(0, at - BEFORE_MATCH);
  const end = start + SNIPPET_LENGTH;
  const cut = text
    .slice(start, end)
    .replace(/\p{Cs}/gu, "")
    .replace(/\s+/g, " ")
    .trim();
  return `${start > 0 ? "…" : ""}${cut}${end < text.length ? "…" : ""}`;
}
