/** Both databases limit the number of parameters in one query. */
const IDS_PER_QUERY = 10_000;

/** Runs a query that takes a list of ids as often as the list needs, and not at all for an empty list. */
export async function inChunks<Row>(ids: string[], read: (ids: string[]) => Promise<Row[]>): Promise<Row[]> {
  const chunks: Row[][] = [];
  for (const some of chunksOf(ids)) chunks.push(await read(some));
  return chunks.flat();
}

export function* chunksOf(ids: string[]): Generator<string[]> {
  for (let start = 0; start < ids.length; start += IDS_PER_QUERY) yield ids.slice(start, start + IDS_PER_QUERY);
}
