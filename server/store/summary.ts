/** A session's line in a list, from its row. */

import type { SessionSummary } from "../../protocol/snapshot.ts";
import type { SessionState } from "./store.ts";
import type { Tables } from "./tables.ts";

export const SUMMARY_COLUMNS = ["sessions.id", "cwd", "state", "created_at", "updated_at"] as const;

type SummaryRow = Pick<Tables["sessions"], "id" | "cwd" | "state" | "created_at" | "updated_at">;

export function summarise(row: SummaryRow): SessionSummary {
  const { name, preview, head, run, archived } = JSON.parse(row.state) as SessionState;
  return {
    id: row.id,
    name,
    preview,
    cwd: row.cwd,
    head,
    running: run !== null,
    // Dialogs are not stored.
    waiting: false,
    archived,
    createdAt: row.created_at,
    updatedAt: row.updated_at,
  };
}
