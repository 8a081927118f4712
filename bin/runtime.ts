/** Sets Node up for a server. A program that embeds Pier makes these choices itself. */

import { enableCompileCache, flushCompileCache } from "node:module";
import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** V8 may double its young generation only while the generation is smaller than this. */
const YOUNG_BYTES = 24 * 1024 * 1024;

/** Call this before loading the server's modules. Once they are loaded, call the function that it returns. */
export function tuneRuntime(): () => void {
  const chosen = [...process.execArgv, process.env.NODE_OPTIONS].some((flags) => /semi.space/.test(flags ?? ""));
  const watchYoungGeneration = chosen ? undefined : limitYoungGeneration();
  // After the flag is set, since Node keeps a cache for each set of V8's flags, and V8 rejects code from any other.
  enableCompileCache();
  return () => {
    // Node would write the cache only at exit, which a server that is killed never reaches.
    flushCompileCache();
    watchYoungGeneration?.();
  };
}

/**
 * Loading pi would make V8 grow the young generation to about 100 MB, and never shrink it. The size limit cannot be set
 * once the process has started, but the growth factor can.
 */
function limitYoungGeneration(): () => void {
  let growing: boolean | undefined;
  const allowGrowth = (allowed: boolean): void => {
    if (allowed !== growing) setFlagsFromString(`--semi-space-growth-factor=${allowed ? 2 : 1}`);
    growing = allowed;
  };
  allowGrowth(false);
  const observer = new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space");
    allowGrowth((young?.space_size ?? 0) < YOUNG_BYTES);
  });
  // Observe only after loading. Loading blocks the thread, so the observer could not turn growth off again in time.
  return () => observer.observe({ type: "gc" });
}
