import type { Clock } from "../../common/clock.ts";
import type { Log } from "../../common/log.ts";
import type { Store } from "../../store/store.ts";

/** Enough of the store to match checkpoints with prompts. */
export type TranscriptStore = Pick<Store, "read" | "item" | "page" | "tree">;

export interface CheckpointDeps {
  store: TranscriptStore;
  clock: Clock;
  log: Log;
}
