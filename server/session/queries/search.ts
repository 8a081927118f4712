/**
 * Searches the names of sessions, and then their transcripts.
 *
 * The index returns matches in the order in which they were stored. After an import, that is not the order of their
 * times. The cost of sorting every match would grow with their number, so they are sorted in batches.
 */

import type { Params, Result } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import type { Hit } from "../../../protocol/finding.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { TimeSlice } from "../../common/time-slice.ts";
import type { Match, MatchId, Place, Query, Store } from "../../store/store.ts";
import { PhraseFinder } from "./phrase-finder.ts";
import { snippetOf } from "./snippet.ts";

/** How long the making of snippets may block the thread. */
const SLICE_MS = 1;

interface Position {
  prefix: boolean;
  /** The last hit of the previous page. */
  after?: MatchId | undefined;
  /** The first match of the batch that holds `after`. It pins the batch, even if more is stored between two pages. */
  batch?: MatchId | undefined;
}

type SortedMatch = Match & { batch: MatchId };

export async function search(
  store: Store,
  { query, cursor }: Params<"search">,
  place: Place,
): Promise<Result<"search">> {
  const phrases = phrasesOf(query);
  if (phrases.length === 0) return { hits: [], next: null };

  // This is asked first, since the index may catch up during the search.
  const indexing = await store.isIndexing(place);
  let position: Position = cursor === undefined ? { prefix: false } : fromCursor(cursor);
  let matches = await findMatches(store, phrases, place, position);
  // The cost of a prefix search grows with its matches, so it is tried only if whole words find at most one page.
  if (cursor === undefined && matches.length <= LIMITS.searchHits && !/["”]\s*$/.test(query)) {
    position = { prefix: true };
    matches = await findMatches(store, phrases, place, position);
  }

  const page = matches.slice(0, LIMITS.searchHits);
  const last = page.at(-1);
  const hits = await describe(store, page, new PhraseFinder(phrases, position.prefix));
  const more = last && matches.length > page.length;
  return { hits, next: more ? toCursor(position.prefix, last) : null, ...(indexing && { indexing }) };
}

/** Leaves out the matches whose sessions have been deleted since they were found. */
async function describe(store: Store, matches: Match[], finder: PhraseFinder): Promise<Hit[]> {
  const summaries = await store.summaries(matches.map(({ session }) => session));
  const items = await store.items(matches.flatMap(({ session, item }) => (item === null ? [] : { session, item })));
  const hits: Hit[] = [];
  const slice = new TimeSlice(SLICE_MS);
  for (const { session: id, item, time } of matches) {
    if (slice.isOver) await slice.pause();
    const content = item === null ? undefined : (items.next().value?.content ?? []);
    const session = summaries.find((summary) => summary.id === id);
    if (!session) continue;
    const snippet = content ? await snippetOf(store, id, content, finder) : (session.name ?? "");
    hits.push({ session, item, snippet, time });
  }
  return hits;
}

/** Splits a query into words and quoted phrases. Only quotation marks have a special meaning. */
function phrasesOf(query: string): string[] {
  const found = [...query.matchAll(/["“]([^"“”]*)["”]|\S+/g)].map(([word, quoted]) => quoted ?? word);
  return found.filter((phrase) => /[\p{L}\p{N}]/u.test(phrase));
}

/** Returns more matches than fit on a page, if that many exist, so that the caller can tell that more follow. */
async function findMatches(store: Store, phrases: string[], place: Place, position: Position): Promise<SortedMatch[]> {
  const find = (among: Query["among"], from: Position): Promise<SortedMatch[]> =>
    newestFirst(store, { ...place, phrases, among }, from);
  if (position.after?.item) return find("items", position);
  // The items take longer to find, so they are asked for first.
  const [items, names] = await Promise.all([find("items", { prefix: position.prefix }), find("names", position)]);
  return names.concat(items);
}

/** Returns the next matches of a batch, followed by those of the next batch if they do not fill a page. */
async function newestFirst(
  store: Store,
  query: Pick<Query, "phrases" | "session" | "scope" | "among">,
  { prefix, after, batch }: Position,
): Promise<SortedMatch[]> {
  const start = { after: batch ?? after, inclusive: batch !== undefined };
  const stored = await store.search({ ...query, ...start, prefix, limit: LIMITS.searchBatch + 1 });
  const [first, firstOfNext] = [stored[0], stored[LIMITS.searchBatch]];
  if (!first) return [];

  const sorted = stored.slice(0, LIMITS.searchBatch).sort((a, b) => b.time - a.time);
  let given = 0;
  if (batch && after) {
    given = sorted.findIndex(({ session, item }) => session === after.session && item === after.item) + 1;
    // The previous page's last hit has been deleted, so there is no way to tell where to continue.
    if (given === 0) return [];
  }
  // One more than a page shows whether another page follows.
  const rest = sorted.slice(given, given + LIMITS.searchHits + 1).map((match) => ({ ...match, batch: idOf(first) }));
  if (!firstOfNext || rest.length > LIMITS.searchHits) return rest;
  return rest.concat(await newestFirst(store, query, { prefix, batch: idOf(firstOfNext) }));
}

function idOf({ session, item }: Match): MatchId {
  return { session, item };
}

function toCursor(prefix: boolean, { session, item, batch }: SortedMatch): string {
  return JSON.stringify([prefix, session, item, batch.session, batch.item]);
}

/** A cursor from the first release has only the first three fields. */
function fromCursor(cursor: string): Position {
  try {
    const [prefix, session, item, batchSession, batchItem] = JSON.parse(cursor) as unknown[];
    const after = parseId(session, item);
    if (after) return { prefix: prefix === true, after, batch: parseId(batchSession, batchItem) };
  } catch {
    // Refused below.
  }
  throw new PierError("invalid_request", "That is not a cursor. Pass the `next` of an earlier page.");
}

function parseId(session: unknown, item: unknown): MatchId | undefined {
  return typeof session === "string" && (typeof item === "string" || item === null) ? { session, item } : undefined;
}
