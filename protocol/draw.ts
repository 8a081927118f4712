/** The rules for drawing progress over live items. */

import type { Append, LiveBlock, LiveItem, Progress, Tail } from "./live.ts";
import type { Standing } from "./messages.ts";
import type { Snapshot } from "./snapshot.ts";
import { byteLength, lastBytes } from "./text.ts";

/** Why a frame was not drawn. "stale": it is drawn already, or out of date. "gap": an earlier frame was missed. */
type Skipped = "stale" | "gap";

/** A snapshot, and the progress that has been drawn on it. The next snapshot replaces the whole drawing. */
export class Drawing {
  live: readonly LiveItem[];

  constructor(readonly snapshot: Snapshot) {
    this.live = snapshot.live;
  }

  /** Equals the sender's standing, unless a frame was lost on the way. */
  get standing(): Standing {
    const { session, revision } = this.snapshot;
    return { session, revision, position: positionOf(this.live) };
  }

  draw(frame: Progress): "drawn" | Skipped {
    const live = drawProgress(this.live, this.snapshot.revision, frame);
    if (typeof live === "string") return live;
    this.live = live;
    return "drawn";
  }
}

/** Draws one frame over the live items of the snapshot at `revision`, without changing them. */
export function drawProgress(live: readonly LiveItem[], revision: number, frame: Progress): LiveItem[] | Skipped {
  if (frame.revision < revision) return "stale";
  const index = live.findIndex((item) => item.id === frame.item);
  const item = live[index];
  if (frame.revision > revision || !item || frame.block > item.content.length) return "gap";

  const existing = item.content[frame.block];
  const block = frame.type === "tail" ? drawTail(existing, frame) : drawAppend(existing, frame);
  if (typeof block === "string") return block;

  const status = frame.type === "tail" ? { status: frame.status } : undefined;
  return live.with(index, { ...item, ...status, content: item.content.toSpliced(frame.block, 1, block) });
}

function drawAppend(existing: LiveBlock | undefined, { opens, offset, text }: Append): LiveBlock | Skipped {
  const block = existing ?? (opens && { ...opens, text: "", position: 0 });
  if (!block || offset > block.position) return "gap";
  if (offset < block.position) return "stale";
  return { ...block, text: block.text + text, position: block.position + byteLength(text) };
}

function drawTail(block: LiveBlock | undefined, { number, keep, text }: Tail): LiveBlock | Skipped {
  if (!block || (keep > 0 && number > block.position + 1)) return "gap";
  if (number <= block.position) return "stale";
  return { ...block, text: lastBytes(block.text, keep) + text, position: number };
}

/** A number that rises with every frame of progress, so that a heartbeat can reveal that a frame was lost. */
export function positionOf(live: readonly LiveItem[]): number {
  let position = 0;
  for (const item of live) {
    for (const block of item.content) position += 1 + block.position;
  }
  return position;
}
