/** Reads that a component makes by itself. */

import { type DependencyList, useEffect, useState } from "react";
import { messageOf } from "./toasts.ts";

export interface Loaded<Value> {
  value?: Value;
  error?: string;
}

/** The last value stays until the next has come, so that nothing blinks. An answer that is overtaken is dropped. */
export function useLoad<Value>(
  load: () => Promise<Value> | undefined,
  inputs: DependencyList,
  delayMs = 0,
): Loaded<Value> {
  const [loaded, setLoaded] = useState<Loaded<Value>>({});
  useEffect(() => {
    let wanted = true;
    const run = async (): Promise<void> => {
      try {
        const value = await load();
        if (wanted) setLoaded({ value });
      } catch (error) {
        if (wanted) setLoaded({ error: messageOf(error) });
      }
    };
    const timer = setTimeout(run, delayMs);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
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
