/** Keeps the open session attached, and a copy of it in the browser. */

import { useEffect } from "react";
import type { Session } from "../../index.ts";
import { useSession } from "../../react/index.ts";
import { forgetSession, keepSession } from "../offline/keeping.ts";
import { usePier } from "../state/context.ts";

export function useAttached(id: string): { session: Session | undefined; failure: Error | undefined } {
  const pier = usePier();
  const { session, error } = useSession(pier, id);
  useEffect(() => session && keepSession(pier, session), [pier, session]);
  useEffect(() => {
    if (error?.code === "not_found") forgetSession(pier, id);
  }, [pier, id, error]);
  return { session, failure: error };
}
