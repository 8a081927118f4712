/**
 * Saves refreshes of a model runtime whose result another refresh would replace at once.
 *
 * pi starts a refresh for each provider that is registered, and one more when the extensions have loaded. Each reads
 * pi's files and goes through every model of every provider, which is most of the cost of loading an agent.
 */

import { isDeepStrictEqual } from "node:util";
import type { Provider } from "@earendil-works/pi-ai";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";

type Refresh = ModelRuntime["refresh"];

export const OFFLINE = { allowNetwork: false };

/** Merges the offline refreshes that are asked for before the next microtask. */
export function mergeRefreshes(runtime: ModelRuntime): void {
  const refresh: Refresh = runtime.refresh.bind(runtime);
  let next: ReturnType<Refresh> | undefined;
  runtime.refresh = (options) => {
    if (!isDeepStrictEqual(options, OFFLINE)) return refresh(options);
    next ??= Promise.resolve().then(() => {
      next = undefined;
      return refresh(options);
    });
    return next;
  };
}

/** The provider's models are not available until the caller has refreshed the runtime. */
export function registerWithoutRefresh(runtime: ModelRuntime, provider: Provider): void {
  const { refresh } = runtime;
  runtime.refresh = async () => ({ aborted: true, errors: new Map() });
  try {
    runtime.registerNativeProvider(provider);
  } finally {
    runtime.refresh = refresh;
  }
}
