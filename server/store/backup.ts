/** A consistent copy of the database, made while a server goes on using it. */

import { closeSync, existsSync, fsyncSync, openSync, renameSync, rmSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { messageOf, PierError } from "../../protocol/errors.ts";

export function backUp(database: string, target: string): void {
  if (!existsSync(database)) throw refusal(`There is no database ${database}. Check --data-dir.`);
  if (existsSync(target)) throw refusal(`${target} exists. Remove it, or name a new file.`);

  // Under another name until it is whole, so that a copy that was cut short never passes for a backup.
  const partial = `${target}.${process.pid}.partial`;
  try {
    const file = openSync(partial, "wx", 0o600);
    const source = new DatabaseSync(database, { readOnly: true, timeout: 5000 });
    try {
      source.prepare("VACUUM INTO ?").run(partial);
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

function refusal(message: string): PierError {
  return new PierError("storage_failed", message);
}
