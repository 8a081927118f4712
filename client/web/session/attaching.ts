/** Keeps the open session attached. */

import type { Session } from "../../index.ts";
import { useSession } from "../../react/index.ts";
import { usePier } from "../state/context.ts";

export function useAttached(id: string): { session: Session | undefined; failure: Error | undefined } {
  const { session, error } = useSession(usePier(), id);
  return { session, failure: error };
}
