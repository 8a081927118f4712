/** The workspaces that the owner has added. */

import type { Kysely } from "kysely";
import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Receipt } from "../common/state.ts";
import type { Tables } from "./tables.ts";

export interface WorkspaceStore {
  workspaces(): Promise<string[]>;
  /** Adding one that is there already changes nothing. */
  addWorkspace(path: string, receipt: Receipt | undefined): Promise<void>;
  removeWorkspace(path: string, receipt: Receipt | undefined): Promise<void>;
}

export async function listWorkspaces(db: Kysely<Tables>): Promise<string[]> {
  const rows = await db.selectFrom("workspaces").select("path").execute();
  // Sorted here, since the two databases order text differently.
  return rows.map(({ path }) => path).sort();
}

export function addWorkspace(db: Kysely<Tables>, path: string, receipt: Receipt | undefined): Promise<void> {
  return db.transaction().execute(async (transaction) => {
    const others = await transaction.selectFrom("workspaces").select("path").where("path", "!=", path).execute();
    if (others.length >= LIMITS.addedWorkspaces) {
      const advice = "Remove some, or add a directory that contains several of them.";
      throw new PierError("too_large", `${LIMITS.addedWorkspaces} workspaces can be added. ${advice}`);
    }
    await transaction
      .insertInto("workspaces")
      .values({ path })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    if (receipt) await transaction.insertInto("receipts").values(receipt).execute();
  });
}

export function removeWorkspace(db: Kysely<Tables>, path: string, receipt: Receipt | undefined): Promise<void> {
  return db.transaction().execute(async (transaction) => {
    await transaction.deleteFrom("workspaces").where("path", "=", path).execute();
    if (receipt) await transaction.insertInto("receipts").values(receipt).execute();
  });
}
