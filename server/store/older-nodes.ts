/**
 * Keeps nodes of an older release away from a schema that they would misread.
 *
 * A node checks the schema only as it starts. But it needs a lease for every command, and a lease is a row of `nodes`.
 * So a node's id includes its schema version, and a constraint on that table refuses ids with an older version.
 */

import { type Kysely, sql } from "kysely";
import { PierError } from "../../protocol/errors.ts";
import type { Tables } from "./tables.ts";

const CONSTRAINT = "nodes_know_schema";

/** Prefixes the id with the schema version. Ids from the first release have no prefix, and count as the oldest. */
export function nodeId(schema: number, unique: string): string {
  return `${schema}.${unique}`;
}

/** Call this in the transaction that migrates to `schema`. Throws if an older node is alive. */
export async function shutOutOlderNodes(transaction: Kysely<Tables>, schema: number): Promise<void> {
  const schemaOfNode = sql`coalesce(substring(id from '^([0-9]+)[.]')::integer, 0)`;
  const isOlder = sql<boolean>`${schemaOfNode} < ${sql.lit(schema)}`;
  await sql`lock table nodes in access exclusive mode`.execute(transaction);
  await transaction
    .deleteFrom("nodes")
    .where(isOlder)
    .where("lease_ends", "<=", sql<Date>`clock_timestamp()`)
    .execute();
  const alive = await transaction.selectFrom("nodes").select("id").where(isOlder).execute();
  if (alive.length > 0) {
    throw new PierError(
      "bad_configuration",
      `This release has to migrate the database to schema ${schema}, which is not safe while an older Pier uses it, ` +
        `and ${alive.length === 1 ? "one node is" : `${alive.length} nodes are`} still running. Nothing was changed. ` +
        "Stop every older node, and try again. A node that was killed counts until its lease ends.",
    );
  }

  await transaction.schema.alterTable("nodes").dropConstraint(CONSTRAINT).ifExists().execute();
  await transaction.schema
    .alterTable("nodes")
    .addCheckConstraint(CONSTRAINT, sql`${schemaOfNode} >= ${sql.lit(schema)}`)
    .execute();
}

/** Whether a lease was refused because a newer release has shut out nodes of this release. */
export function isShutOut(error: unknown): boolean {
  return (error as { constraint?: string } | undefined)?.constraint === CONSTRAINT;
}
