/** What the address bar holds. It is all in the fragment, which never reaches a server or its log. */

import { useSyncExternalStore } from "react";

export const NEW_SESSION_LINK = "#new";

export interface Route {
  session: string | undefined;
  /** The item to show. */
  item: string | undefined;
  /** The address asks for a new session, and is not merely bare. */
  fresh: boolean;
}

export function fragment(): URLSearchParams {
  return new URLSearchParams(location.hash.slice(1));
}

export function linkTo(session: string, item?: string | null): string {
  return `#${new URLSearchParams(item ? { session, item } : { session })}`;
}

export function useRoute(): Route {
  useSyncExternalStore(onHashChange, () => location.hash);
  const fields = fragment();
  return {
    session: fields.get("session") || undefined,
    item: fields.get("item") || undefined,
    fresh: fields.has("new"),
  };
}

export function onHashChange(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}
