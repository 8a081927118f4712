/** Hooks with which a component loads its own data. */

import { type DependencyList, useEffect, useRef, useState, useSyncExternalStore } from "react";
import { usePaced } from "../util/paced.ts";
import { usePier } from "./context.ts";
import { messageOf } from "./toasts.ts";

export interface Loaded<Value> {
  value?: Value;
  error?: string;
}

/**
 * Keeps the last value until a newer value arrives, so that nothing blinks. A value is used even if the inputs have
 * changed since it was requested. Otherwise inputs that change faster than the server answers would never get a value.
 */
export function useLoad<Value>(
  load: () => Promise<Value> | undefined,
  inputs: DependencyList,
  delayMs = 0,
): Loaded<Value> {
  const [loaded, setLoaded] = useState<Loaded<Value>>({});
  const reads = useRef({ asked: 0, shown: 0 }).current;
  useEffect(() => {
    const read = ++reads.asked;
    const show = (answer: Loaded<Value>): void => {
      reads.shown = read;
      setLoaded(answer);
    };
    const run = async (): Promise<void> => {
      try {
        const value = await load();
        if (read > reads.shown) show({ value });
      } catch (error) {
        if (read === reads.asked) show({ error: messageOf(error) });
      }
    };
    const timer = setTimeout(run, delayMs);
    return () => clearTimeout(timer);
    // biome-ignore lint/correctness/useExhaustiveDependencies: the caller lists what `load` depends on.
  }, inputs);
  return loaded;
}

export interface Pages<Row> {
  /** Undefined until the first page has come. */
  rows: Row[] | undefined;
  error: string | undefined;
  /** Absent after the last page. */
  more: (() => void) | undefined;
}

/** Every page that has been asked for is read again when an input changes. */
export function usePages<Row>(
  load: (cursor: string | undefined) => Promise<[rows: Row[], next: string | null]>,
  inputs: DependencyList,
  delayMs = 0,
): Pages<Row> {
  const [pages, setPages] = useState(1);
  const read = async (): Promise<[Row[], string | null]> => {
    let [rows, next] = await load(undefined);
    for (let page = 1; page < pages && next !== null; page++) {
      const further = await load(next);
      [rows, next] = [rows.concat(further[0]), further[1]];
    }
    return [rows, next];
  };
  const { value, error } = useLoad(read, [...inputs, pages], delayMs);
  return { rows: value?.[0], error, more: value?.[1] ? () => setPages(pages + 1) : undefined };
}

/** On a busy server the session list changes many times a second. Reads that depend on it repeat at most this often. */
const REREAD_MS = 1000;

/** An input for a read that depends on the sessions. It changes after any session changes, and after a reconnect. */
export function useSessionChanges(): unknown {
  const { sessions } = usePier();
  return usePaced(
    useSyncExternalStore(sessions.subscribe, () => sessions.view),
    REREAD_MS,
  );
}

/**
 * An input for a read of data whose changes the server does not announce. It changes every `ms`, and when the person
 * returns to the tab.
 */
export function usePoll(ms: number): number {
  const pier = usePier();
  const [count, setCount] = useState(0);
  useEffect(() => {
    const poll = (): void => {
      if (!document.hidden && pier.status === "live") setCount((before) => before + 1);
    };
    const timer = setInterval(poll, ms);
    const listening = new AbortController();
    addEventListener("focus", poll, { signal: listening.signal });
    document.addEventListener("visibilitychange", poll, { signal: listening.signal });
    const unsubscribe = pier.subscribe(poll);
    return () => {
      clearInterval(timer);
      listening.abort();
      unsubscribe();
    };
  }, [pier, ms]);
  return count;
}
