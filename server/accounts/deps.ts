import type { Tokens } from "../access/tokens.ts";
import type { Workspaces } from "../access/workspaces.ts";
import type { Clock } from "../common/clock.ts";
import type { Log } from "../common/log.ts";
import type { Sessions } from "../session/index.ts";
import type { Store } from "../store/store.ts";
import type { Workflow } from "../workflow/workflow.ts";

/** What accounts use of the rest of the server. */
export interface Deps {
  store: Store;
  clock: Clock;
  log: Log;
  sessions: Sessions;
  tokens: Tokens;
  workflow: Workflow;
  workspaces: Workspaces;
}
