/**
 * One session as a client of version 1 sees it, made from Pier's own snapshots and progress.
 *
 * Version 1's snapshots hold a whole transcript, and the client is slow to check them. So their size is limited, and
 * during a run most changes are sent as progress.
 */

import { Drawing } from "../../../protocol/draw.ts";
import type { Item, Reference } from "../../../protocol/items.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { LiveItem, Progress } from "../../../protocol/live.ts";
import type { SnapshotMessage } from "../../../protocol/messages.ts";
import type { Snapshot } from "../../../protocol/snapshot.ts";
import { type Converted, convert, convertLive, convertQueued, modelRef, type PiItem, sizeOf } from "./items.ts";

const TRANSCRIPT_BYTES = 4 * 1024 * 1024;
const TRANSCRIPT_NODES = 150;
/** Spaces out snapshots during a run, so that the client spends about a fifth of its time checking them. */
const SPACING_MS_PER_NODE = 40;

const PHASES = { idle: "idle", running: "turn", retrying: "retry", compacting: "compaction" };

export interface MirrorHost {
  now(): number;
  read(reference: Reference): Promise<Uint8Array>;
  sendEvent(event: object): void;
  failed(error: unknown): void;
}

interface Waiter {
  ready(state: Snapshot): boolean;
  answer(snapshot: object): void;
}

export class Mirror {
  /** While this is false, the mirror is kept only to answer the requests that are still waiting. */
  attached = false;
  private drawing: Drawing | undefined;
  private items: Item[] = [];
  private converted = new Map<string, Converted | undefined>();
  private converting = false;
  /** What the client has: the ids of the finished items, the live items, and the last snapshot's other fields. */
  private sent: { items: Set<string>; live: readonly LiveItem[]; rest: string; staleAt: number } | undefined;
  private readonly waiters = new Set<Waiter>();

  constructor(
    private readonly id: string,
    private readonly createdAt: number,
    private readonly host: MirrorHost,
  ) {}

  applySnapshot({ snapshot, items }: SnapshotMessage): void {
    const follows = (items[0] ? items[0].parent : snapshot.head) === this.state?.head;
    this.items = (follows ? this.items.concat(items) : worthConverting(items)).slice(-LIMITS.pageItems);
    if (!follows && this.sent) this.sent.rest = "";
    this.drawing = new Drawing(snapshot);
    if (!this.converting) this.catchUp().catch(this.host.failed);
  }

  applyProgress(progress: Progress): void {
    if (this.drawing?.draw(progress) === "drawn" && !this.converting) this.sendLive();
  }

  /** `answer` must send the snapshot at once, since later progress is drawn on that snapshot. */
  when(ready: Waiter["ready"], answer: Waiter["answer"]): void {
    this.waiters.add({ ready, answer });
    if (!this.converting) this.answerWaiters();
  }

  private get state(): Snapshot | undefined {
    return this.drawing?.snapshot;
  }

  private get live(): readonly LiveItem[] {
    return this.drawing?.live ?? [];
  }

  private async catchUp(): Promise<void> {
    this.converting = true;
    for (let next = this.unconverted(); next; next = this.unconverted()) {
      this.converted.set(next.id, await convert(next, this.host.read, this.inputOf));
    }
    this.converting = false;
    this.converted = new Map(this.items.map(({ id }) => [id, this.converted.get(id)]));

    const { sent } = this;
    if (sent) {
      const finished = this.sendFinished(sent.items);
      const due = finished && (this.state?.run === null || this.host.now() >= sent.staleAt);
      const vanished = sent.live.some(({ id, kind }) => kind !== "shell" && !sent.items.has(id) && !this.isLive(id));
      this.sendLive();
      if (due || vanished || sent.rest !== JSON.stringify(this.rest()))
        this.send({ type: "session_snapshot", snapshot: this.take() });
    }
    this.answerWaiters();
  }

  private unconverted(): Item | undefined {
    return this.items.find(({ id }) => !this.converted.has(id));
  }

  private isLive(id: string): boolean {
    return this.live.some((item) => item.id === id);
  }

  private readonly inputOf = (callId: string): unknown => {
    const reply = [...this.converted.values()].findLast((one) => one?.inputs.has(callId));
    return reply?.inputs.get(callId) ?? null;
  };

  private answerWaiters(): void {
    for (const waiter of this.waiters) {
      if (this.state && waiter.ready(this.state) && this.waiters.delete(waiter)) waiter.answer(this.take());
    }
  }

  /** Sends the finished items that the client lacks, and returns whether there were any. */
  private sendFinished(known: Set<string>): boolean {
    const fresh = [...this.converted.values()].flatMap((one) => (one && !known.has(one.item.id) ? one.item : []));
    // After a jump to another branch, the items did not just finish, so they are not sent as progress.
    const news = this.sent?.rest === "" ? [] : fresh;
    for (const item of news) {
      known.add(item.id);
      this.sendProgress({ type: item.role === "user" ? "item_started" : "item_finished", item });
    }
    return fresh.length > 0;
  }

  private sendLive(): void {
    if (!this.sent) return;
    const earlier = new Map(this.sent.live.map((item) => [item.id, item]));
    this.sent.live = this.live;
    for (const now of this.live) {
      const before = earlier.get(now.id);
      if (now === before || now.kind === "shell") continue;
      // The client drops a delta for a block that it does not have.
      if (now.kind === "assistant" && before?.content.length === now.content.length) this.sendDeltas(before, now);
      else this.sendProgress({ type: before ? "item_updated" : "item_started", item: this.toPi(now) });
    }
  }

  private sendDeltas(before: LiveItem, now: LiveItem): void {
    for (const [contentIndex, { type: kind, text }] of now.content.entries()) {
      const delta = text.slice(before.content[contentIndex]?.text.length);
      if (delta) this.sendProgress({ type: "assistant_delta", messageId: now.id, contentIndex, kind, delta });
    }
  }

  private toPi(item: LiveItem): PiItem | undefined {
    return convertLive(item, this.state?.model ?? null, this.inputOf);
  }

  /** Builds a snapshot of the current state, and records that the client has it. */
  private take(): object {
    const all = [...this.converted.values()].filter((one) => one !== undefined);
    const { items, nodes } = newestThatFit(all);
    const rest = this.rest();
    const staleAt = this.host.now() + nodes * SPACING_MS_PER_NODE;
    this.sent = {
      items: new Set(all.map(({ item }) => item.id)),
      live: this.live,
      rest: JSON.stringify(rest),
      staleAt,
    };
    return {
      ...rest,
      updatedAt: Math.max(this.createdAt, this.items.at(-1)?.time ?? 0),
      revision: this.state?.revision,
      transcript: [...items, ...this.live.flatMap((item) => this.toPi(item) ?? [])],
    };
  }

  private rest(): object {
    const { id, createdAt, attached } = this;
    const { name, cwd, phase, model, thinkingLevel, queue } = this.state as Snapshot;
    const queuedSteer = queue.filter(({ mode }) => mode === "steer").map((entry) => convertQueued(entry, createdAt));
    const setUp = { name: name ?? undefined, cwd: cwd || "/", model: modelRef(model), thinkingLevel };
    const flags = { phase: PHASES[phase], attached, locked: true };
    return { id, createdAt, ...setUp, ...flags, queuedSteer, queuedSteerCount: queuedSteer.length };
  }

  private sendProgress(progress: object): void {
    this.send({ type: "session_progress", sessionId: this.id, progress });
  }

  private send(event: object): void {
    if (this.attached) this.host.sendEvent(event);
  }
}

function newestThatFit(all: Converted[]): { items: PiItem[]; nodes: number } {
  const items: PiItem[] = [];
  const total = { bytes: 0, nodes: 0 };
  for (const { item, bytes, nodes } of all.toReversed()) {
    if (items.length > 0 && (total.bytes + bytes > TRANSCRIPT_BYTES || total.nodes + nodes > TRANSCRIPT_NODES)) break;
    items.unshift(item);
    total.bytes += bytes;
    total.nodes += nodes;
  }
  return { items, nodes: total.nodes };
}

/** Leaves out the items that are too old to fit in a transcript, so that their long values are never fetched. */
function worthConverting(items: Item[]): Item[] {
  let bytes = 0;
  const lastTooOld = items.findLastIndex((item) => {
    bytes += sizeOf(item);
    return bytes > TRANSCRIPT_BYTES;
  });
  if (lastTooOld === -1) return items;
  // Keep the reply before the cut, since a tool result takes its input from the reply that made the call. Keep the item
  // that overflows too: it stops that reply and itself from entering the transcript.
  const reply = items.slice(0, lastTooOld).findLast(({ kind }) => kind === "assistant");
  return (reply ? [reply] : []).concat(items.slice(lastTooOld));
}
