/** Finds the row that a search hit means. The hit names only an item, and one reply can have many rows. */

import { useMemo } from "react";
import { useSession } from "../../state/context.ts";
import { useLoad } from "../../state/loading.ts";
import { findWords } from "../../text/words.ts";
import type { Memory } from "../memory.ts";
import { showsItem } from "../rows/rows.ts";
import type { Row, Text } from "../rows/types.ts";

/** The server indexes only this much of a value. */
const SEARCHED_LENGTH = 1024 * 1024;

export interface Sought {
  item: string;
  query: string;
}

export interface HitRow {
  key: string;
  /** The item's text that belongs to this row, even if the row does not draw all of it. */
  text: string;
  score: number;
}

/** Returns undefined until the item's rows have loaded, along with any long values that may contain the words. */
export function useHitRow(rows: Row[], sought: Sought | undefined, memory: Memory): HitRow | undefined {
  const session = useSession();
  const { item = "", query = "" } = sought ?? {};
  const candidates = useMemo(() => (item ? rows.filter((row) => showsItem(row, item)) : []), [rows, item]);
  const keys = candidates.map(({ key }) => key).join();

  // biome-ignore lint/correctness/useExhaustiveDependencies: a finished item's rows are made anew, but never change.
  const withoutFetching = useMemo(() => {
    const best = bestOf(candidates, { item, query }, ({ text }) => text);
    const isCut = candidates.some((row) => textsOf(row, item).some(({ full }) => full));
    return query && isCut && best?.score !== 1 ? undefined : best;
  }, [keys, item, query]);

  const fetchAndFind = async (): Promise<HitRow | undefined> => {
    const wholes = new Map<Text, string>();
    const cut = candidates.flatMap((row) => textsOf(row, item)).filter(({ full }) => full);
    // A value that cannot be fetched is judged by its start.
    await Promise.allSettled(cut.map(async (text) => wholes.set(text, await memory.fullText(session, text))));
    return bestOf(candidates, { item, query }, (text) => wholes.get(text) ?? text.text);
  };
  const fetched = useLoad(() => (keys && !withoutFetching ? fetchAndFind() : undefined), [keys, item, query]);
  return withoutFetching ?? fetched.value;
}

/** The first of the rows that have the most of the words. */
function bestOf(rows: Row[], { item, query }: Sought, read: (text: Text) => string): HitRow | undefined {
  let best: HitRow | undefined;
  for (const row of rows) {
    const written = textsOf(row, item).map(read).join("\n").slice(0, SEARCHED_LENGTH);
    const text = row.type === "tool" && row.result?.id !== item ? withoutEscapes(written) : written;
    const { score } = findWords(text, query);
    if (!best || score > best.score) best = { key: row.key, text, score };
  }
  return best;
}

function textsOf(row: Row, item: string): Text[] {
  if (row.type === "reply" || row.type === "thinking") return [{ text: row.text }];
  if (row.type === "tool" && row.result?.id !== item) return [row.input];
  const shown = row.type === "tool" ? row.result : row.item;
  return shown?.content.filter((block) => block.type === "text") ?? [];
}

/** Decodes JSON's escapes. Otherwise the `n` of an escaped line feed would be read as the start of the next word. */
function withoutEscapes(json: string): string {
  return json.replace(/\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g, (written) => JSON.parse(`"${written}"`) as string);
}
