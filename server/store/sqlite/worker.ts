/** The worker behind a `SqliteThread`. It imports nothing of Pier's, so that it starts quickly. */

import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { parentPort, workerData } from "node:worker_threads";

export interface Statement {
  sql: string;
  parameters: readonly unknown[];
}

export type Outcome = { rows: unknown[] } | { error: string };

const connection = new DatabaseSync(workerData as string, { timeout: 1000 });
connection.exec("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON");

/** It needs no limit: values are parameters, so there are few texts, and an idle thread is ended. */
const prepared = new Map<string, StatementSync>();

function run({ sql, parameters }: Statement): Outcome {
  try {
    const statement = prepared.get(sql) ?? connection.prepare(sql);
    prepared.set(sql, statement);
    return { rows: statement.all(...(parameters as SQLInputValue[])) };
  } catch (error) {
    return { error: (error as Error).message };
  }
}

parentPort?.on("message", (statement: Statement) => parentPort?.postMessage(run(statement)));
