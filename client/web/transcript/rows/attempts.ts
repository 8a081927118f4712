/** Makes one row of a request's failed attempts. */

import type { FailureRow, Row } from "./types.ts";

/**
 * Takes rows in which each failed reply ends with a failure row of its own. What an attempt had written is shown only
 * until the next attempt ends, since the model starts again. After that it is in the failure's details.
 */
export function joinAttempts(rows: Row[]): Row[] {
  const replaced = new Set<Row>();
  const superseded = new Set<Row["item"]>();
  let open: FailureRow | undefined;

  for (const row of rows) {
    if (row.type === "prompt" || row.type === "gap") open = undefined;
    if (row.type === "failure") {
      if (open) {
        replaced.add(open);
        superseded.add(open.latest);
        // Reuse the first attempt's key, so that open details stay open, and its item, since branches part there.
        Object.assign(row, { key: open.key, item: open.item, earlier: [...open.earlier, open.latest] });
      }
      open = row;
    } else if (open && showsSuccess(row)) {
      superseded.add(open.latest);
      open.recovered = true;
      open.work = true;
      open = undefined;
    }
  }
  return rows.filter((row) => (row.type === "failure" ? !replaced.has(row) : !superseded.has(row.item)));
}

function showsSuccess({ type, item }: Row): boolean {
  // A reply with nothing but thinking is empty.
  return type !== "thinking" && item?.kind === "assistant" && !["error", "aborted"].includes(item.stopReason);
}
