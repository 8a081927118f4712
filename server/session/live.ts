/**
 * The live items of a session, built from deltas.
 *
 * Each holds two things apart: what the audience has been sent, which is what a newcomer gets, and what has been
 * gathered since.
 */

import { LIMITS } from "../../protocol/limits.ts";
import type { Append, BlockHeading, LiveBlock, LiveItem, Tail, ToolStatus } from "../../protocol/live.ts";
import { byteLength, firstBytes, lastBytes } from "../../protocol/text.ts";

/** A frame of progress, less what the broadcaster knows. */
export type Stroke = Omit<Append, "session" | "revision"> | Omit<Tail, "session" | "revision">;

/** About what an item or a block weighs on the wire without its text. */
const OVERHEAD_BYTES = 100;

export interface Live {
  readonly id: string;
  /** About how many bytes it adds to a snapshot. */
  readonly weight: number;
  /** The item as it has been sent. */
  sent(): LiveItem;
  /** Counts what is gathered as sent, and returns the progress that says so. */
  flush(): Stroke[];
}

interface ReplyBlock {
  heading: BlockHeading;
  /** Undefined until the audience knows of the block. */
  sent: LiveBlock | undefined;
  gathered: string;
  /** Half a surrogate pair that waits for its other half. */
  held: string;
  /** How many more bytes the block may show. */
  room: number;
}

export class LiveReply implements Live {
  weight = OVERHEAD_BYTES;
  /** In the order in which they opened, which is their order on the wire. */
  private readonly blocks = new Map<number, ReplyBlock>();

  constructor(
    readonly id: string,
    private readonly time: number,
  ) {}

  grow(key: number, heading: BlockHeading, delta: string): void {
    // Past a limit the text stops for good, so that it stays a prefix of what was streamed.
    if (this.weight >= LIMITS.liveReplyBytes) return;
    const block = this.blocks.get(key) ?? this.open(key, heading);

    const text = block.held + delta;
    block.held = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
    const complete = text.slice(0, text.length - block.held.length);
    const shown = firstBytes(complete, Math.min(block.room, LIMITS.liveReplyBytes));
    const bytes = byteLength(shown);

    block.room = shown.length < complete.length ? 0 : block.room - bytes;
    block.gathered += shown;
    this.weight += bytes;
  }

  sent(): LiveItem {
    const content = [...this.blocks.values()].flatMap((block) => block.sent ?? []);
    return { id: this.id, kind: "assistant", time: this.time, content };
  }

  flush(): Stroke[] {
    const strokes: Stroke[] = [];
    for (const [index, block] of [...this.blocks.values()].entries()) {
      const { heading, sent, gathered: text } = block;
      if (sent && text === "") continue;

      const offset = sent?.position ?? 0;
      strokes.push({ type: "append", item: this.id, block: index, offset, text, opens: sent ? undefined : heading });
      block.sent = { ...heading, text: (sent?.text ?? "") + text, position: offset + byteLength(text) };
      block.gathered = "";
    }
    return strokes;
  }

  private open(key: number, heading: BlockHeading): ReplyBlock {
    const room = heading.type === "toolCall" ? LIMITS.liveArgumentBytes : LIMITS.liveReplyBytes;
    const block = { heading, sent: undefined, gathered: "", held: "", room };
    this.blocks.set(key, block);
    this.weight += OVERHEAD_BYTES;
    return block;
  }
}

type ToolHeading<Kind = LiveItem> = Kind extends { status: ToolStatus } ? Omit<Kind, "content" | "status"> : never;

/** A tool call, or a person's shell command. */
export class LiveTool implements Live {
  private shown = { text: "", status: "running" as ToolStatus, number: 0 };
  private text = "";
  private status: ToolStatus = "running";

  /** @param room How many bytes of output it may show. */
  constructor(
    readonly heading: ToolHeading,
    private readonly room: number,
  ) {}

  get id(): string {
    return this.heading.id;
  }

  get weight(): number {
    return 2 * OVERHEAD_BYTES + this.text.length;
  }

  /** The end of a call is progress too: a snapshot for each would repeat the output of all the others. */
  print(output: string, status: ToolStatus): void {
    this.text = lastBytes(output, this.room);
    this.status = status;
  }

  sent(): LiveItem {
    const { text, status, number } = this.shown;
    return { ...this.heading, status, content: [{ type: "text", text, position: number }] };
  }

  flush(): Stroke[] {
    const { shown, text, status } = this;
    if (text === shown.text && status === shown.status) return [];
    const kept = overlap(shown.text, text);
    const number = shown.number + 1;
    this.shown = { text, status, number };
    return [
      { type: "tail", item: this.id, block: 0, number, keep: byteLength(kept), text: text.slice(kept.length), status },
    ];
  }
}

/** A shorter overlap is not worth looking for. */
const OVERLAP_PROBE_LENGTH = 16;

/** The end of `earlier` with which `later` starts. Tools report all their output each time, though little is new. */
function overlap(earlier: string, later: string): string {
  const probe = later.slice(0, Math.min(OVERLAP_PROBE_LENGTH, earlier.length));
  if (probe === "") return "";
  for (let start = earlier.indexOf(probe); start !== -1; start = earlier.indexOf(probe, start + 1)) {
    if (later.startsWith(earlier.slice(start))) return earlier.slice(start);
  }
  return "";
}
