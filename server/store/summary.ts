/** A session's line in a list, from its row. */

import { type Selectable, sql } from "kysely";
import type { RunOutcome } from "../../protocol/result.ts";
import type { SessionSummary } from "../../protocol/snapshot.ts";
import { outcomeOfPause, resultsOf } from "../common/results.ts";
import { OWNER_TOKEN } from "../common/scope.ts";
import type { SessionState } from "../common/state.ts";
import type { Tables } from "./tables.ts";

/** What `summarise` needs, for a query of the `sessions` table. */
export const SUMMARY_COLUMNS = sql`
  sessions.id, cwd, header, state, created_at, updated_at, user_id,
  (select name from users where users.id = sessions.made_for) as first_owner
`;

type Column = "id" | "cwd" | "header" | "state" | "created_at" | "updated_at" | "user_id";

export interface SummaryRow extends Pick<Selectable<Tables["sessions"]>, Column> {
  /** The name of the person that the session was made for. */
  first_owner: string | null;
}

export function summarise(row: SummaryRow): SessionSummary {
  const state = JSON.parse(row.state) as SessionState;
  const summary: SessionSummary = {
    id: row.id,
    name: state.name,
    preview: state.preview,
    cwd: row.cwd,
    head: state.head,
    running: state.run !== null,
    // Dialogs are not stored.
    waiting: false,
    cost: state.usage.cost,
    archived: state.archived,
    createdAt: row.created_at,
    updatedAt: row.updated_at,
  };
  if (state.worktree) summary.worktree = state.worktree;
  if (state.sandbox) summary.sandbox = state.sandbox;
  if (state.hold) summary.heldOn = state.hold.machine;

  const outcome = lastOutcome(state);
  if (outcome) summary.outcome = outcome;
  const forkOf = forkSourceIn(row.header);
  if (forkOf) summary.forkOf = forkOf;

  if (row.first_owner === null) return summary;
  // A session changes hands only when its owner is removed, and then it passes to the owner token.
  if (row.user_id === OWNER_TOKEN) summary.formerOwner = row.first_owner;
  else summary.owner = { id: row.user_id, name: row.first_owner };
  return summary;
}

/** Undefined while the last prompt is running or about to run. */
function lastOutcome(state: SessionState): RunOutcome | undefined {
  const { lastIsQueued, work } = resultsOf(state) ?? {};
  if (lastIsQueued) return state.paused && !state.run ? outcomeOfPause(state.paused) : undefined;
  return work?.usageAfter && work.ending?.outcome;
}

/** In an imported session, `parentSession` is the path of one of pi's files and not an id, so it is ignored. */
function forkSourceIn(header: string): string | undefined {
  if (!header.includes("parentSession")) return undefined;
  const { parentSession } = JSON.parse(header) as { parentSession?: unknown };
  return typeof parentSession === "string" && /^[\w.-]{1,200}$/.test(parentSession) ? parentSession : undefined;
}
