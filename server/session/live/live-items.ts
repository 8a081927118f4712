/**
 * The live items of a session, built from deltas.
 *
 * Each item keeps the content that viewers have been sent apart from the content that has been gathered since. A new
 * viewer gets only the content that has been sent.
 */

import { LIMITS } from "../../../protocol/limits.ts";
import type { Append, BlockHeading, LiveBlock, LiveItem, Tail, ToolStatus } from "../../../protocol/live.ts";
import { byteLength, firstBytes, lastBytes } from "../../../protocol/text.ts";
import type { Clock } from "../../common/clock.ts";
import type { ShellCommand } from "../../common/entries.ts";
import type { LiveEvent } from "../../common/port/display.ts";
import type { Silence } from "./silence.ts";

/** A frame of progress without the session and the revision, which the broadcaster adds. */
export type Delta = Omit<Append, "session" | "revision"> | Omit<Tail, "session" | "revision">;

/** About how many bytes an item or a block takes on the wire, not counting its text. */
const OVERHEAD_BYTES = 100;

export interface Live {
  readonly id: string;
  /** About how many bytes the item adds to a snapshot. */
  readonly weight: number;
  /** The item as it has been sent. */
  sent(): LiveItem;
  /** Marks the gathered content as sent, and returns it as deltas. */
  flush(): Delta[];
}

export interface ProgressListener {
  /** Called for a change that only a snapshot can show. */
  changed(): void;
  /**
   * Called for a change that a frame of progress can show.
   * @param gathered The agent has already gathered it.
   */
  progressed(gathered?: boolean): void;
}

export class LiveItems {
  private readonly byId = new Map<string, Live>();

  constructor(
    private readonly clock: Clock,
    private readonly broadcaster: ProgressListener,
    private readonly silence: Silence,
  ) {}

  get all(): Live[] {
    return [...this.byId.values()];
  }

  show(event: LiveEvent, agentGathers = false): void {
    const { id } = event;
    const item = this.byId.get(id);
    switch (event.type) {
      case "replyStarted":
        this.put(new LiveReply(id, this.clock.now()));
        break;
      case "replyGrew":
        if (item instanceof LiveReply) item.grow(event.block, event.heading, event.text);
        this.silence.restart();
        this.broadcaster.progressed(agentGathers);
        break;
      case "toolStarted": {
        const { callId, name } = event;
        const room = this.byId.size < LIMITS.liveOutputs ? LIMITS.liveOutputBytes : 0;
        this.put(new LiveTool({ id, kind: "tool", time: this.clock.now(), callId, name }, room));
        break;
      }
      case "toolOutput":
        if (item instanceof LiveTool) item.print(event.text, event.status);
        this.broadcaster.progressed();
        break;
      case "shellStopped":
        if (item instanceof LiveTool) item.markStopped();
        this.broadcaster.changed();
        break;
    }
  }

  startShell(id: string, shell: ShellCommand): void {
    const command = firstBytes(shell.command, LIMITS.liveArgumentBytes);
    const heading = { id, kind: "shell", time: this.clock.now(), command, by: shell.by } as const;
    this.put(new LiveTool(heading, LIMITS.liveOutputBytes));
  }

  remove(id: string): void {
    if (this.byId.delete(id)) this.broadcaster.changed();
  }

  /** Removes the run's live items. People's shell commands are not part of a run, so their items stay. */
  endRun(): void {
    for (const [id, item] of this.byId) {
      if (!(item instanceof LiveTool && item.heading.kind === "shell")) this.byId.delete(id);
    }
  }

  private put(item: Live): void {
    this.byId.set(item.id, item);
    this.broadcaster.changed();
  }
}

interface ReplyBlock {
  heading: BlockHeading;
  /** Undefined until the viewers know of the block. */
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
    // Once a limit is reached no more text is added, so that the text stays a prefix of what was streamed.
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

  flush(): Delta[] {
    const deltas: Delta[] = [];
    for (const [index, block] of [...this.blocks.values()].entries()) {
      const { heading, sent, gathered: text } = block;
      if (sent && text === "") continue;

      const offset = sent?.position ?? 0;
      deltas.push({ type: "append", item: this.id, block: index, offset, text, opens: sent ? undefined : heading });
      block.sent = { ...heading, text: (sent?.text ?? "") + text, position: offset + byteLength(text) };
      block.gathered = "";
    }
    return deltas;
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

  /** @param room How many bytes of output the item may show. */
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

  /** The end of a call is sent as progress too. A snapshot for each call would repeat every other call's output. */
  print(output: string, status: ToolStatus): void {
    this.text = lastBytes(output, this.room);
    this.status = status;
  }

  markStopped(): void {
    if (this.heading.kind === "shell") this.heading.stopped = true;
  }

  sent(): LiveItem {
    const { text, status, number } = this.shown;
    return { ...this.heading, status, content: [{ type: "text", text, position: number }] };
  }

  flush(): Delta[] {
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

/**
 * Returns the end of `earlier` that `later` starts with. A tool reports all its output at each update, though little of
 * it is new.
 */
function overlap(earlier: string, later: string): string {
  const probe = later.slice(0, Math.min(OVERLAP_PROBE_LENGTH, earlier.length));
  if (probe === "") return "";
  for (let start = earlier.indexOf(probe); start !== -1; start = earlier.indexOf(probe, start + 1)) {
    if (later.startsWith(earlier.slice(start))) return earlier.slice(start);
  }
  return "";
}
