/** A second connection to the database, on a thread of its own, for statements that can take long. */

import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { type DatabaseConnection, type Driver, DummyDriver, Kysely, SqliteDialect } from "kysely";
import pLimit from "p-limit";
import { inPackage } from "../../../local/package.ts";
import type { Tables } from "../tables.ts";
import type { Outcome, Statement } from "./worker.ts";

const WORKER = inPackage("dist/server/store/sqlite/worker.js");
/** The thread is started when it is needed, and ended after this long without work. */
const IDLE_MS = 30_000;

export type Run = <Row>(sql: string, parameters?: readonly unknown[]) => Promise<Row[]>;

export class SqliteThread {
  /** For single statements. It has no transactions. */
  readonly db: Kysely<Tables>;
  private readonly turns = pLimit(1);
  private worker: Worker | undefined;
  private idleTimer: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(private readonly path: string) {
    this.db = new Kysely({ dialect: dialectFor(this) });
  }

  /** Gives `work` sole use of the thread, once earlier work has finished. */
  use<Value>(work: (run: Run) => Promise<Value>): Promise<Value> {
    return this.turns(async () => {
      clearTimeout(this.idleTimer);
      try {
        return await work((sql, parameters = []) => this.run({ sql, parameters }));
      } finally {
        if (this.worker) this.idleTimer = setTimeout(() => void this.stop(), IDLE_MS);
      }
    });
  }

  /** Waits for the statement that is running, since SQLite cannot be interrupted from here. */
  close(): Promise<void> {
    this.closed = true;
    return this.stop();
  }

  private async run<Row>(statement: Statement): Promise<Row[]> {
    if (this.closed) throw new Error("The database is closed.");
    this.worker ??= new Worker(WORKER, { workerData: this.path, execArgv: ["--no-warnings"] });
    this.worker.postMessage(statement);
    const [outcome] = (await once(this.worker, "message").catch((error: unknown) => {
      this.worker = undefined;
      throw error;
    })) as [Outcome];
    if ("error" in outcome) throw new Error(outcome.error);
    return outcome.rows as Row[];
  }

  private stop(): Promise<void> {
    return this.turns(async () => {
      clearTimeout(this.idleTimer);
      await this.worker?.terminate();
      this.worker = undefined;
    });
  }
}

function dialectFor(thread: SqliteThread): SqliteDialect {
  const connection: DatabaseConnection = {
    executeQuery: async ({ sql, parameters }) => ({ rows: await thread.use((run) => run(sql, parameters)) }),
    streamQuery: () => {
      throw new Error("A SqliteThread cannot stream.");
    },
  };
  const driver: Driver = Object.assign(new DummyDriver(), { acquireConnection: async () => connection });
  // Only the dialect's SQL is wanted, and not its own way of connecting.
  return Object.assign(new SqliteDialect({ database: undefined as never }), { createDriver: () => driver });
}
