/** Fills and watches a server's database. */

import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { DatabaseSync, StatementSync } from "node:sqlite";
import { vi } from "vitest";
import { record } from "../../server/agent/transcript/entries.ts";
import { NO_FACTS } from "../../server/common/entries.ts";
import { AT_REST } from "../../server/common/state.ts";
import { openSqlite } from "../../server/store/sqlite/open.ts";

export const BLANK_STATE = { ...NO_FACTS, ...AT_REST };

/** Stores a session of `length` equal-sized prompts, each of them its own number. The server must be stopped. */
export async function seedSession({ dataDir, workspace: cwd }, length) {
  const id = randomUUID();
  const timestamp = new Date().toISOString();
  const state = { ...BLANK_STATE };
  const entries = Array.from({ length }, (_, index) => {
    const number = String(index).padStart(8, "0");
    const message = { role: "user", content: number, timestamp: 0 };
    return record(state, { type: "message", id: number, parentId: state.leaf, timestamp, message }, state.head);
  });

  const store = await openSqlite(join(dataDir, "pier.db"));
  const header = JSON.stringify({ type: "session", version: 3, id, timestamp, cwd });
  await store.create({ id, cwd, header, createdAt: Date.now() }, { state, entries, time: Date.now() });
  await store.close();
  return id;
}

/** Opens the database beside the server, to see what has been committed. */
export function query({ dataDir }, sql, ...parameters) {
  const db = new DatabaseSync(join(dataDir, "pier.db"), { readOnly: true });
  try {
    return db.prepare(sql).all(...parameters);
  } finally {
    db.close();
  }
}

/** Counts the statements that this process runs and the rows that they return, and finds those that scan a table. */
export function watchQueries() {
  const spies = ["all", "run"].map((method) => vi.spyOn(StatementSync.prototype, method));
  return {
    stop(host) {
      const statements = spies.flatMap((spy) => spy.mock.contexts.map((statement) => statement.sourceSQL));
      const rows = spies[0].mock.results.reduce((total, result) => total + result.value.length, 0);
      for (const spy of spies) spy.mockRestore();
      const plans = statements.flatMap((sql) => query(host, `explain query plan ${sql}`).map((step) => step.detail));
      return {
        statements: statements.length,
        rows,
        plans,
        scans: plans.filter((step) => /^SCAN (?!chain|CONSTANT)/.test(step)),
      };
    },
  };
}
