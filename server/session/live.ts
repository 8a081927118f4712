/**
 * The live items of a session, built from deltas.
 *
 * Each holds two things apart: what the audience has been sent, which is what a newcomer gets, and what has been
 * gathered since.
 */

import { LIMITS } from "../../protocol/limits.ts";
import type { Append, BlockHeading, LiveBlock, LiveItem, Tail } from "../../protocol/live.ts";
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

type ToolHeading = Omit<Extract<LiveItem, { kind: "tool" }>, "content">;

export class LiveTool implements Live {
  private gathered: string;

  constructor(
    private readonly heading: ToolHeading,
    private output: LiveBlock = { type: "text", text: "", position: 0 },
  ) {
    this.gathered = output.text;
  }

  get id(): string {
    return this.heading.id;
  }

  get weight(): number {
    return 2 * OVERHEAD_BYTES + this.gathered.length;
  }

  print(output: string): void {
    this.gathered = lastBytes(output, LIMITS.liveOutputBytes);
  }

  /** A new object, because the status is state: this one must stay as it was sent until the next snapshot. */
  ended(failed: boolean, output: string): LiveTool {
    const ended = new LiveTool({ ...this.heading, status: failed ? "failed" : "done" }, this.output);
    ended.print(output);
    return ended;
  }

  sent(): LiveItem {
    return { ...this.heading, content: [this.output] };
  }

  flush(): Stroke[] {
    if (this.gathered === this.output.text) return [];
    this.output = { type: "text", text: this.gathered, position: this.output.position + 1 };
    return [{ type: "tail", item: this.id, block: 0, number: this.output.position, text: this.output.text }];
  }
}
