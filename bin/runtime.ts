/** Sets Node up for a server. A program that embeds Pier makes these choices itself. */

import { enableCompileCache } from "node:module";
import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** V8 may double its young generation while that is smaller than this. */
const YOUNG_BYTES = 24 * 1024 * 1024;

/** Call it before the server's modules are loaded, and call what it returns once they are. */
export function tuneRuntime(): () => void {
  enableCompileCache();
  const chosen = [...process.execArgv, process.env.NODE_OPTIONS].some((flags) => /semi.space/.test(flags ?? ""));
  return chosen ? () => {} : limitYoungGeneration();
}

/** Loading pi would make V8 grow it to about 100 MB, for good. Its limit cannot be set this late, but its growth can. */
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
  // Loading holds the thread, so the observer could not stop a growth that it had allowed.
  return () => observer.observe({ type: "gc" });
}
