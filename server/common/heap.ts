/**
 * Refuses work that would fill V8's heap. Running out of heap cannot be caught: it ends the process, and so every
 * session.
 */

import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { PierError } from "../../protocol/errors.ts";
import { heapLimits } from "./heap-limits.ts";

const MIB = 2 ** 20;

/**
 * The share of the heap that large work may fill. The rest is left for other sessions and for errors in the estimates.
 * Above 80%, V8 itself may run out of memory.
 */
const USABLE_SHARE = 0.75;

/** Higher than `USABLE_SHARE`, so that work which only just fits does not force a garbage collection at every step. */
const COLLECT_ABOVE_SHARE = 0.8;

/** Small requests are added up to this size before V8 is asked, since asking costs more than parsing a short entry. */
const ASK_EVERY_BYTES = 256 * 1024;

/** The largest size that V8 gives its young generation, unless a flag sets the size. */
const YOUNG_BYTES = 192 * MIB;

const capacity = oldGenerationLimit();
let unasked = 0;
let collector: (() => void) | undefined;

/**
 * Throws `too_large` unless `bytes` more will fit in the heap.
 *
 * Allocate the bytes before the next `await`, so that concurrent tasks see each other's allocations. The first task
 * that is refused then frees its memory, which makes room for the other tasks.
 */
export function ensureRoom(bytes: number): void {
  unasked += bytes;
  if (unasked < ASK_EVERY_BYTES) return;
  unasked = 0;
  if (shareWith(bytes) <= COLLECT_ABOVE_SHARE) return;
  // V8 counts garbage as used until it has collected it.
  collectGarbage();
  if (shareWith(bytes) > USABLE_SHARE) throw doesNotFit();
}

function shareWith(bytes: number): number {
  return (getHeapStatistics().used_heap_size + bytes) / capacity;
}

function doesNotFit(): PierError {
  const megabytes = Math.round(capacity / MIB);
  return new PierError(
    "too_large",
    `The session does not fit in what is free of the server's ${megabytes} MiB of heap. To give Node more memory, ` +
      `start the server with NODE_OPTIONS=--max-old-space-size=${megabytes * 2}, or more.`,
  );
}

function collectGarbage(): void {
  collector ??= globalThis.gc ?? exposeCollector();
  collector();
}

/** The flag only affects contexts that are made while it is set. */
function exposeCollector(): () => void {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc") as () => void;
  setFlagsFromString("--no-expose-gc");
  return collect;
}

/** Long-lived data must fit in the old generation, but V8 reports only the limit of both generations together. */
function oldGenerationLimit(): number {
  const both = getHeapStatistics().heap_size_limit;
  const old = flagValue("max-old-space-size");
  const semiSpace = flagValue("max-semi-space-size");
  if (semiSpace) return both - 3 * semiSpace * MIB;
  if (flagValue("max-old-space-size-percentage")) return Math.max(both - YOUNG_BYTES, both / 4);
  if (old) return Math.min(old * MIB, both);
  // With no flag, V8 sizes both generations by the machine's memory.
  return both - Math.min(YOUNG_BYTES, both / 5);
}

function flagValue(flag: string): number | undefined {
  const last = heapLimits().findLast(({ name }) => name.replaceAll("_", "-") === flag);
  return last && Number.parseInt(last.value, 10);
}
