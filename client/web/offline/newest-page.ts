/** Cuts a session's view down to what the browser keeps of it. */

import { type Item, type KeptSession, LIMITS, type LiveItem, type Snapshot, type View } from "../../index.ts";

/** Both are in characters. */
const MAX_PAGE = 500_000;
const MAX_TEXT = 50_000;

const CUT = "\n\n… The rest is shown when the server is back.";

/** Returns undefined if the view has nothing that can be kept, because its newest item is missing or too large. */
export function newestPage(snapshot: Snapshot, view: View, heardAt: number): KeptSession | undefined {
  if ((view.items.at(-1)?.id ?? null) !== snapshot.head) return undefined;
  const kept = { ...snapshot, live: view.live.map(shorten) };

  let room = MAX_PAGE - JSON.stringify(kept).length;
  const items: Item[] = [];
  for (const item of view.items.slice(-LIMITS.pageItems).toReversed()) {
    const short = shorten(item);
    room -= JSON.stringify(short).length;
    if (room < 0) break;
    items.unshift(short);
    if (view.gaps.includes(item.id)) break;
  }
  const fits = snapshot.head === null ? room >= 0 : items.length > 0;
  return fits ? { snapshot: kept, items, heardAt } : undefined;
}

function shorten<Shown extends Item | LiveItem>(item: Shown): Shown {
  const content = item.content.map((block) => {
    const isLong = "text" in block && block.text.length > MAX_TEXT;
    return isLong ? { ...block, text: block.text.slice(0, MAX_TEXT) + CUT } : block;
  });
  return { ...item, content };
}
