import type { ExtensionRunner } from "@earendil-works/pi-coding-agent";

/** For every token pi builds a context of some twenty closures, even when no extension listens for tokens. */
export function skipUnheardUpdates(runner: ExtensionRunner): void {
  if (Object.hasOwn(runner, "emit")) return;
  const emit = runner.emit.bind(runner);
  runner.emit = (event) => {
    const unheard = event.type === "message_update" && !runner.hasHandlers(event.type);
    return unheard ? (Promise.resolve(undefined) as never) : emit(event);
  };
}
