/** What the address bar holds. It is all in the fragment, which never reaches a server or its log. */

import { Signal, useSignal } from "../util/signal.ts";

export const NEW_SESSION_LINK = "#new";

export interface Route {
  session: string | undefined;
  /** The item to show. */
  item: string | undefined;
  /** The search that found the item. */
  query: string;
  /** The address asks for a new session explicitly, as opposed to naming no session. */
  fresh: boolean;
}

/** One value for the whole page, so that all its parts are always drawn for the same address. */
export const route = new Signal(read());
addEventListener("hashchange", () => route.set(read()));

export function useRoute(): Route {
  return useSignal(route);
}

export function fragment(): URLSearchParams {
  return new URLSearchParams(location.hash.slice(1));
}

export function linkTo(session: string, item?: string | null, query = ""): string {
  const fields = new URLSearchParams({ session });
  if (item) fields.set("item", item);
  if (item && query) fields.set("query", query);
  return `#${fields}`;
}

/**
 * For work that ends by opening a link. Call this as the work begins. The returned function opens the link only if the
 * person is still on the same session, so that a slow answer does not take them away from another page.
 */
export function unlessMovedOn(): (link: string) => void {
  const { session } = route.get();
  return (link) => {
    if (route.get().session === session) location.assign(link);
  };
}

function read(): Route {
  const fields = fragment();
  return {
    session: fields.get("session") || undefined,
    item: fields.get("item") || undefined,
    query: fields.get("query") ?? "",
    fresh: fields.has("new"),
  };
}
