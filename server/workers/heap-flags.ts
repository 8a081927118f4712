/** Chooses the V8 flags for a worker's heap. Ask in the server's process, whose own flags they follow. */

import { getHeapStatistics } from "node:v8";
import { heapLimits } from "../common/heap-limits.ts";

/**
 * Without a limit, loading pi would make V8 grow its young generation to about 100 MB, for good. A worker for many agents
 * gets more, since it would otherwise spend about a tenth of its CPU on collecting their garbage.
 */
const SEMI_SPACE_MB = { one: 8, many: 16 };

/**
 * With a limit of this size or more, V8 lets a heap reach four times what is live between full collections. In a busy
 * worker that is hundreds of megabytes of garbage. With a lower limit, V8 collects before the heap has doubled.
 */
const LARGE_HEAP_BYTES = 2 * 2 ** 30;
const COLLECT_WHEN_DOUBLED = "--heap-growing-percent=100";

/** How many agents a worker is started for. It can take any role all the same. */
export type AgentCount = keyof typeof SEMI_SPACE_MB;

/** The server's limits are repeated even from `NODE_OPTIONS`, since a sandbox does not inherit that. */
export function heapFlags(agents: AgentCount = "one"): string[] {
  const limits = heapLimits().map(({ name, value }) => `--${name}=${value}`);
  // Whoever has sized the young generation is tuning V8, so Pier then adds nothing.
  if (limits.some((flag) => flag.includes("semi"))) return limits;

  const flags = [...limits, `--max-semi-space-size=${SEMI_SPACE_MB[agents]}`];
  if (getHeapStatistics().heap_size_limit >= LARGE_HEAP_BYTES) flags.push(COLLECT_WHEN_DOUBLED);
  return flags;
}
