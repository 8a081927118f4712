/** What the work on a directory's files needs. The server provides it, and so does the inside of a sandbox. */

import type { Confine } from "../workspace/confine.ts";
import type { Checkpoints } from "./checkpoints/checkpoints.ts";
import type { CheckpointDeps } from "./checkpoints/deps.ts";

export interface FileWork {
  readonly deps: CheckpointDeps;
  readonly checkpoints: Checkpoints;
  /** The session's directory, checked. */
  confineOf(session: string): Promise<Confine>;
}
