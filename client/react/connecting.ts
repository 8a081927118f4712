/** Connects to a server for as long as a component is mounted. */

import { useEffect, useMemo, useRef } from "react";
import { type ConnectOptions, connect, type Pier, type PierError } from "../index.ts";
import { type Source, useResource } from "./resource.ts";

export interface PierState {
  /** Undefined until the server has answered. */
  pier: Pier | undefined;
  /** Why the first connection failed, or why the client has closed since. */
  error: PierError | undefined;
}

/**
 * Connects again only when `url` or `token` changes, so `options` may be a new object in each render. Without
 * `options`, does not connect.
 */
export function usePier(options: Omit<ConnectOptions, "signal"> | undefined): PierState {
  const latest = useRef(options);
  useEffect(() => {
    latest.current = options;
  });

  const { url, token, name } = options ?? {};
  const source = useMemo((): Source<Pier> | undefined => {
    if (url === undefined) return undefined;
    return {
      open: (signal) =>
        connect({
          ...latest.current,
          url,
          token,
          signal,
          onProblem: (problem) => latest.current?.onProblem?.(problem),
          onUnsent: (commands) => latest.current?.onUnsent?.(commands),
        }),
      close: (pier) => pier.close(),
    };
  }, [url, token]);
  const [pier, error] = useResource(source);

  useEffect(() => {
    // This fails only if the client has closed, which `error` reports.
    if (name !== undefined) pier?.setName(name).catch(() => {});
  }, [pier, name]);
  return { pier, error };
}
