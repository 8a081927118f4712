/** The rules for drawing progress over live items. */

import type { LiveBlock, LiveItem, Progress } from "./live.ts";
import { byteLength } from "./text.ts";

/** "stale" has been drawn or overtaken already. "gap" comes after something that was missed. */
type Skipped = "stale" | "gap";

/** Draws one frame over the live items of the snapshot at `revision`, without changing them. */
export function drawProgress(live: readonly LiveItem[], revision: number, frame: Progress): LiveItem[] | Skipped {
  if (frame.revision < revision) return "stale";
  const index = live.findIndex((item) => item.id === frame.item);
  const item = live[index];
  if (frame.revision > revision || !item || frame.block > item.content.length) return "gap";

  const block = drawBlock(item.content[frame.block], frame);
  if (typeof block === "string") return block;
  return live.with(index, { ...item, content: item.content.toSpliced(frame.block, 1, block) });
}

function drawBlock(existing: LiveBlock | undefined, frame: Progress): LiveBlock | Skipped {
  if (frame.type === "tail") {
    if (!existing) return "gap";
    return frame.number > existing.position ? { ...existing, text: frame.text, position: frame.number } : "stale";
  }

  const block = existing ?? (frame.opens && { ...frame.opens, text: "", position: 0 });
  if (!block || frame.offset > block.position) return "gap";
  if (frame.offset < block.position) return "stale";
  return { ...block, text: block.text + frame.text, position: block.position + byteLength(frame.text) };
}

/** One number that rises with every frame of progress, so that a heartbeat can reveal a lost one. */
export function positionOf(live: readonly LiveItem[]): number {
  let position = 0;
  for (const item of live) {
    for (const block of item.content) position += 1 + block.position;
  }
  return position;
}
