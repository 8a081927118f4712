/**
 * Skips the `message_update` event, which pi emits for each token, when no extension listens for it.
 *
 * pi builds a context of some twenty closures for every event that it emits to extensions, even if none listens.
 */

import type { ExtensionRunner } from "@earendil-works/pi-coding-agent";

/** Call this at the start of each run, since a reload replaces pi's `ExtensionRunner`. */
export function skipUnusedUpdates(runner: ExtensionRunner): void {
  if (Object.hasOwn(runner, "emit")) return;
  const emit = runner.emit.bind(runner);
  runner.emit = (event) => {
    const unheard = event.type === "message_update" && !runner.hasHandlers(event.type);
    return unheard ? (Promise.resolve(undefined) as never) : emit(event);
  };
}
