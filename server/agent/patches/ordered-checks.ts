/**
 * Makes a model runtime check its providers' credentials for one caller at a time.
 *
 * pi drops the result of a check if another begins meanwhile, and gives the first caller the list from before. In a
 * runtime that agents share, a session could then miss a login that was saved before it asked.
 */

import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import pLimit from "p-limit";

interface Internals {
  queueAvailabilityRefresh(signal: AbortSignal | undefined): Promise<void>;
}

export function checkInOrder(runtime: ModelRuntime): void {
  const internals = runtime as unknown as Internals;
  const check = internals.queueAvailabilityRefresh.bind(runtime);
  const queue = pLimit(1);
  internals.queueAvailabilityRefresh = (signal) => queue(() => check(signal));
}
