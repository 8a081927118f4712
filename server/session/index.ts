/** All that the rest of the server may use of this folder. */

export type { Admitted } from "./commands/admission.ts";
export type { Outcome } from "./commands/listening.ts";
export { checkPrompt, toQueued } from "./commands/prompt-checks.ts";
export type { ResultQuery } from "./commands/results.ts";
export {
  type BeforeCommit,
  type Deps,
  type DirectoryHooks,
  joinHooks,
  type LiveStatus,
  type Meter,
  NO_DIRECTORY_HOOKS,
  NO_HOOKS,
  type QueuePolicy,
  type SessionHooks,
  type StoredView,
} from "./deps.ts";
export { Fanout, type Recipient, SoleAppend } from "./live/fanout.ts";
export { spacingMs } from "./live/pacer.ts";
export { mergePresence, type Viewer } from "./live/presence.ts";
export { RecentItems } from "./live/recent-items.ts";
export { Room, type RoomSource } from "./live/room.ts";
export { isTrusted } from "./port/jobs.ts";
export { modelRelay } from "./port/model-jobs.ts";
export { runSetupJob, runSignIn } from "./port/model-setup-jobs.ts";
export { chunk, findItem, findSession, history, siblings, tree, wholeValue } from "./queries/history.ts";
export { search } from "./queries/search.ts";
export { planEmpty, planFork, planNew, planSibling, type SessionPlan } from "./registry/create.ts";
export { exportJsonl, headerFor } from "./registry/export.ts";
export { Importer, type ImportOptions } from "./registry/import.ts";
export type { ListView } from "./registry/list-feed.ts";
export { OwnedElsewhere, type Ownership } from "./registry/ownership.ts";
export { Sessions } from "./registry/sessions.ts";
export type { ResultReport } from "./results/report.ts";
export type { Scheduler } from "./run/scheduler.ts";
export type { Session } from "./session.ts";
