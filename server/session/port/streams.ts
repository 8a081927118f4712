/**
 * The server's end of the streams, which carry long values across the port in parts. A long value in one message could
 * block the thread or fill the heap.
 */

import type { NewEntry } from "../../common/entries.ts";
import { ensureRoom } from "../../common/heap.ts";
import type { ReadChunk } from "../../common/packs/entry-json.ts";
import type { Handlers } from "../../common/port/endpoint.ts";
import type { StreamRequests } from "../../common/port/from-agent.ts";
import type { Store } from "../../store/store.ts";

/** The estimated heap that one entry's objects take, not counting its text. */
const ENTRY_BYTES = 1024;

/** An upload comes in chunks of 64 KiB at most, and a round trip for each would cost more than reading it. */
const PART_BYTES = 512 * 1024;

export class Streams {
  /** The first error from reading or writing a stream. The agent reports the same failure, but with less detail. */
  failure: unknown;
  private lastId = 0;
  private readsUnderWay = 0;
  private readonly packSources = new Map<number, AsyncIterator<Uint8Array[]>>();
  /** These outlast their streams, since the agent learns of a stream's end before it has unpacked the last batch. */
  private readonly chunkReaders = new Map<number, ReadChunk>();
  private readonly byteSources = new Map<number, AsyncIterator<Uint8Array>>();
  private readonly entrySinks = new Map<number, (entry: NewEntry) => void>();
  private readonly textSinks = new Map<number, (text: string) => void>();

  readonly handlers: Handlers<StreamRequests> = {
    readPacks: ({ stream }) => this.read(() => next(this.packSources, stream)),
    readChunk: ({ stream, value, offset }) => this.read(async () => find(this.chunkReaders, stream)(value, offset)),
    readBytes: ({ stream }) => this.read(() => next(this.byteSources, stream)),
    writeEntries: ({ stream, entries }) =>
      this.recordingFailure(async () => {
        ensureRoom(entries.length * ENTRY_BYTES);
        for (const entry of entries) find(this.entrySinks, stream)(entry);
      }),
    writeText: ({ stream, text }) =>
      this.recordingFailure(async () => {
        ensureRoom(text.length);
        find(this.textSinks, stream)(text);
      }),
  };

  /** The agent is waiting for the store, or for an upload. */
  get reading(): boolean {
    return this.readsUnderWay > 0;
  }

  offerEntries(store: Pick<Store, "packs" | "chunk">, session: string): number {
    this.packSources.set(++this.lastId, store.packs(session)[Symbol.asyncIterator]());
    this.chunkReaders.set(this.lastId, (value, offset) => store.chunk(session, value, offset));
    return this.lastId;
  }

  offerBytes(bytes: AsyncIterable<Uint8Array>): number {
    this.byteSources.set(++this.lastId, inLargeParts(bytes));
    return this.lastId;
  }

  /** Calls `request` with a new stream, and adds the entries that the agent writes there to the request's result. */
  async withEntries<Result>(request: (stream: number) => Promise<Result>): Promise<Result & { entries: NewEntry[] }> {
    const { result, parts } = await this.collect(this.entrySinks, request);
    return { ...result, entries: parts };
  }

  /** Makes a request that writes text. The parts are collected, unless `onPart` takes each as it comes. */
  withText<Result>(
    request: (stream: number) => Promise<Result>,
    onPart?: (text: string) => void,
  ): Promise<{ result: Result; parts: string[] }> {
    return this.collect(this.textSinks, request, onPart);
  }

  /** Ends the sources that the agent did not read to their end. */
  close(): void {
    for (const source of [...this.packSources.values(), ...this.byteSources.values()]) {
      source.return?.().catch(() => {});
    }
    this.packSources.clear();
    this.chunkReaders.clear();
    this.byteSources.clear();
  }

  private async collect<Part, Result>(
    sinks: Map<number, (part: Part) => void>,
    request: (stream: number) => Promise<Result>,
    onPart?: (part: Part) => void,
  ): Promise<{ result: Result; parts: Part[] }> {
    const stream = ++this.lastId;
    const parts: Part[] = [];
    sinks.set(stream, onPart ?? ((part) => parts.push(part)));
    return { result: await request(stream).finally(() => sinks.delete(stream)), parts };
  }

  private read<Part>(nextPart: () => Promise<Part>): Promise<Part> {
    this.readsUnderWay++;
    return this.recordingFailure(nextPart).finally(() => this.readsUnderWay--);
  }

  private recordingFailure<Value>(work: () => Promise<Value>): Promise<Value> {
    return work().catch((error: unknown) => {
      this.failure ??= error;
      throw error;
    });
  }
}

/** The parts start small and double, so that a file which is bad from its start is refused at once. */
async function* inLargeParts(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let part: Uint8Array[] = [];
  let [length, wanted] = [0, 0];
  for await (const chunk of chunks) {
    part.push(chunk);
    length += chunk.length;
    if (length < wanted) continue;
    yield Buffer.concat(part);
    wanted = Math.min(2 * length, PART_BYTES);
    [part, length] = [[], 0];
  }
  if (length > 0) yield Buffer.concat(part);
}

async function next<Part>(sources: Map<number, AsyncIterator<Part>>, stream: number): Promise<Part | null> {
  const { done, value } = await find(sources, stream).next();
  if (done) sources.delete(stream);
  return done ? null : value;
}

function find<Value>(streams: Map<number, Value>, stream: number): Value {
  const found = streams.get(stream);
  if (!found) throw new Error(`There is no stream ${stream}.`);
  return found;
}
