/** A consistent copy of the database, made while a server goes on using it. */

import { closeSync, existsSync, fsyncSync, openSync, renameSync, rmSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { MERGE_SEARCH_INDEX } from "./vacuum.ts";

export function backUp(database: string, target: string): void {
  if (!existsSync(database)) throw refusal(`There is no database ${database}. Check --data-dir.`);
  if (existsSync(target)) throw refusal(`${target} exists. Remove it, or name a new file.`);

  // The copy has another name until it is complete, so that an interrupted copy is never mistaken for a backup.
  const partial = `${target}.${process.pid}.partial`;
  try {
    const file = openSync(partial, "wx", 0o600);
    const source = new DatabaseSync(database, { readOnly: true, timeout: 5000 });
    try {
      source.prepare("VACUUM INTO ?").run(partial);
      eraseDeleted(partial);
      fsyncSync(file);
    } finally {
      source.close();
      closeSync(file);
    }
    renameSync(partial, target);
  } catch (error) {
    rmSync(partial, { force: true });
    throw refusal(`Could not write the backup ${target} (${messageOf(error)}).`);
  }
}

/** The server may not yet have removed a deleted session's rows, or its words from the search index. */
function eraseDeleted(copy: string): void {
  const db = new DatabaseSync(copy);
  try {
    db.exec(`DELETE FROM sessions WHERE hidden = 1; ${MERGE_SEARCH_INDEX}; VACUUM`);
  } finally {
    db.close();
  }
}

function refusal(message: string): PierError {
  return new PierError("storage_failed", message);
}
