/** A session's line in a list, from its row. */

import { type Selectable, sql } from "kysely";
import type { RunOutcome } from "../../protocol/result.ts";
import type { SessionSummary } from "../../protocol/snapshot.ts";
import { outcomeOfPause, resultsOf } from "../common/results.ts";
import { OWNER_TOKEN } from "../common/scope.ts";
import type { SessionState } from "../common/state.ts";
import type { Tables } from "./tables.ts";

/** A session changes hands only when its owner is removed, and then it passes to the owner token. */
const FIRST_OWNER = sql<string | null>`(select name from users where users.id = sessions.made_for)`.as("first_owner");

const COLUMNS = ["cwd", "header", "state", "created_at", "updated_at", "user_id"] as const;

export const SUMMARY_COLUMNS = ["sessions.id", ...COLUMNS, FIRST_OWNER] as const;

type SummaryRow = Pick<Selectable<Tables["sessions"]>, "id" | (typeof COLUMNS)[number]> & {
  first_owner: string | null;
};

export function summarise(row: SummaryRow): SessionSummary {
  const state = JSON.parse(row.state) as SessionState;
  const { name, preview, head, run, archived, worktree, sandbox, hold } = state;
  const outcome = lastOutcome(state);
  return {
    id: row.id,
    name,
    preview,
    cwd: row.cwd,
    ...(worktree && { worktree }),
    ...(sandbox && { sandbox }),
    head,
    running: run !== null,
    // Dialogs are not stored.
    waiting: false,
    ...(hold && { heldOn: hold.machine }),
    ...(outcome && { outcome }),
    cost: state.usage.cost,
    archived,
    ...ownerOf(row),
    ...forkOf(row.header),
    createdAt: row.created_at,
    updatedAt: row.updated_at,
  };
}

function ownerOf({ user_id: id, first_owner: name }: SummaryRow): Pick<SessionSummary, "owner" | "formerOwner"> {
  if (name === null) return {};
  return id === OWNER_TOKEN ? { formerOwner: name } : { owner: { id, name } };
}

/** Undefined while the last prompt is running or about to run. */
function lastOutcome(state: SessionState): RunOutcome | undefined {
  const { lastIsQueued, work } = resultsOf(state) ?? {};
  if (lastIsQueued) return state.paused && !state.run ? outcomeOfPause(state.paused) : undefined;
  return work?.usageAfter && work.ending?.outcome;
}

/** In an imported session, `parentSession` is the path of one of pi's files and not an id, so it is ignored. */
function forkOf(header: string): Pick<SessionSummary, "forkOf"> {
  if (!header.includes("parentSession")) return {};
  const { parentSession } = JSON.parse(header) as { parentSession?: unknown };
  return typeof parentSession === "string" && /^[\w.-]{1,200}$/.test(parentSession) ? { forkOf: parentSession } : {};
}
