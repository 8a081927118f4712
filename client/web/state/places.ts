/**
 * Where the reader was at each address. Places are stored per tab, so they survive a reload and other tabs cannot
 * change them.
 */

import { Signal, storageKey } from "../util/signal.ts";
import { linkTo, route } from "./route.ts";

const KEY = storageKey("places");
const REMEMBERED = 50;

/** The keys of the rows that are on the page, and of the cards among them that are open. */
export interface Drawn {
  rows: string[];
  cards: string[];
}

export interface Place {
  /** The item that must be loaded for the row to exist. */
  item: string;
  /** The row's key. If absent, the place is the item's first row. */
  row?: string;
  /** From the top of the transcript's box to the top of the row, in pixels. */
  top: number;
  /** Which rows and cards were open. The rows' heights depend on this. */
  drawn: Drawn;
  /** The item was not in the session's view. */
  excerpt: boolean;
}

/** By link, the most recent last. */
const places = new Map(JSON.parse(sessionStorage.getItem(KEY) ?? "[]") as [string, Place | "end"][]);

// A phone may discard a hidden tab without another event.
document.addEventListener("visibilitychange", store);
addEventListener("pagehide", store);

/**
 * Counts clicks on the hit that the address already names. Such a click does not change the route, so the transcript
 * watches this count.
 */
export const repeatedHits = new Signal(0);

export function placeAt(link: string): Place | "end" | undefined {
  return places.get(link);
}

export function keepPlace(link: string, place: Place | "end"): void {
  places.delete(link);
  places.set(link, place);
  const [oldest] = places.keys();
  if (oldest && places.size > REMEMBERED) places.delete(oldest);
}

/** Call this before going to a hit's link, so that the link opens at the hit and not where the reader last scrolled. */
export function askForHit(link: string): void {
  places.delete(link);
  const { session, item, query } = route.get();
  if (session && linkTo(session, item, query) === link) repeatedHits.set(repeatedHits.get() + 1);
}

export function forgetPlaces(): void {
  places.clear();
  store();
}

/** If the storage is full, the only harm is that a reload forgets the places. */
function store(): void {
  try {
    sessionStorage.setItem(KEY, JSON.stringify([...places]));
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}
