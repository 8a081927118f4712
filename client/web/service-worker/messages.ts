/** What the page and the service worker tell each other. The two can be from different releases. */

/** The page has reached the server, so this is a good time to download and to tidy up. */
export interface ToWorker {
  type: "connected";
}

export type ToPage =
  /** A worker has taken over. `script` is the address of its release's main script. */
  | { type: "activated"; script: string }
  /** The page came from the cache, and a proxy has since answered that the person must sign in. */
  | { type: "signInNeeded" };

/**
 * Each tab holds a shared lock, named with this prefix and the address of its main script. The browser releases the
 * lock when the tab closes, so the locks tell the worker which releases are still in use.
 */
export const LOCK_PREFIX = "pier runs ";
