import type { Deps } from "../deps.ts";
import type { SessionDirectory } from "../directory.ts";
import type { Holder } from "../live/holder.ts";
import type { LiveState } from "../live/live-state.ts";
import type { Waiters } from "../results/waiters.ts";
import type { Runner } from "../run/runner.ts";
import type { StoredState } from "../stored-state.ts";

/** The parts of a loaded session. Nothing outside `session/` sees them. */
export interface Parts {
  readonly id: string;
  readonly deps: Deps;
  readonly stored: StoredState;
  readonly live: LiveState;
  readonly runner: Runner;
  readonly holder: Holder;
  readonly directory: SessionDirectory;
  readonly waiters: Waiters;
}
