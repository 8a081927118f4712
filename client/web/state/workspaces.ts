import { Signal, useSignal } from "../util/signal.ts";
import { usePoll } from "./loading.ts";

/** The server does not announce a change of workspaces, nor that a directory has come or gone. */
const POLL_MS = 3000;

const changesHere = new Signal(0);

export function noteWorkspaceChange(): void {
  changesHere.set(changesHere.get() + 1);
}

/** An input for a read that depends on the workspaces. It changes at once if this tab changed them, and otherwise soon. */
export function useWorkspaceChanges(): number {
  return useSignal(changesHere) + usePoll(POLL_MS);
}
