/** Holds something that is opened asynchronously, for as long as a component is mounted. */

import { useCallback, useEffect, useState, useSyncExternalStore } from "react";
import type { PierError } from "../index.ts";

/** A client or a session. Either can end by itself after it has been opened. */
interface Resource {
  readonly error: PierError | undefined;
  subscribe(listener: () => void): () => void;
}

export interface Source<Value> {
  /** `signal` fires when the value is no longer wanted. */
  open(signal: AbortSignal): Promise<Value>;
  close(value: Value): void;
}

interface Outcome<Value> {
  source: Source<Value>;
  value?: Value;
  error?: PierError;
}

/** Opens `source`, and closes its value when the component unmounts or is given another source. */
export function useResource<Value extends Resource>(
  source: Source<Value> | undefined,
): [value: Value | undefined, error: PierError | undefined] {
  const [outcome, setOutcome] = useState<Outcome<Value>>();
  useEffect(() => {
    if (!source) return;
    const release = hold(source, setOutcome);
    return () => {
      release();
      // React keeps the state of a hidden component, which must not come back with a closed value.
      setOutcome(undefined);
    };
  }, [source]);

  // Effects run after the render, so the first render with a new source still has the old source's outcome.
  const current = outcome?.source === source ? outcome : undefined;
  const value = current?.value;
  const subscribe = useCallback((listener: () => void) => value?.subscribe(listener) ?? (() => {}), [value]);
  const readError = (): PierError | undefined => value?.error;
  const laterError = useSyncExternalStore(subscribe, readError, readError);
  return [value, current?.error ?? laterError];
}

/** Returns a function that closes the value, whether or not it has arrived yet. */
function hold<Value>(source: Source<Value>, report: (outcome: Outcome<Value>) => void): () => void {
  const wanted = new AbortController();
  const { signal } = wanted;

  // StrictMode runs an effect, cleans it up and runs it again, all at once. With this delay, only the second run opens.
  queueMicrotask(async () => {
    if (signal.aborted) return;
    try {
      const value = await source.open(signal);
      if (signal.aborted) return source.close(value);
      signal.addEventListener("abort", () => source.close(value));
      report({ source, value });
    } catch (error) {
      if (!signal.aborted) report({ source, error: error as PierError });
    }
  });
  return () => wanted.abort();
}
