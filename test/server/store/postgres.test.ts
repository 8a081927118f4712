import { sql } from "kysely";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { connectPostgres, migratePostgres } from "../../../server/store/postgres/open.ts";
import { startSession } from "../../support/pier.ts";
import { HAS_SERVICES, queryPostgres, startPgBouncer, startPostgres } from "../../support/services/databases.ts";
import { bash } from "../../support/services/model.ts";
import { findProgram } from "../../support/services/programs.ts";
import { makeCertificate } from "../../support/services/tls.ts";
import { ask, lines } from "../../support/views.ts";

const postgres = HAS_SERVICES && (await startPostgres());
afterAll(() => postgres?.remove?.());

async function behindPgBouncer(config) {
  const pgbouncer = await startPgBouncer(await postgres.newDatabase(), config);
  onTestFinished(pgbouncer.remove);
  return pgbouncer.url;
}

describe.skipIf(!HAS_SERVICES || !findProgram("pgbouncer"))("PgBouncer in transaction mode", () => {
  test("a server starts behind it, runs, searches, restarts and deletes", async () => {
    const { model, host, client, session } = await startSession({ database: await behindPgBouncer() });
    model.reply(bash("echo anchor"));
    await ask(session, "Go");
    await host.restart();
    await ask(session, "Again");
    expect(lines(session).slice(2)).toEqual([
      "tool: anchor",
      "assistant: echo: anchor",
      "user: Again",
      "assistant: echo: Again",
    ]);
    expect((await client.search("anchor")).hits).toHaveLength(3);
    await client.delete(session.id);
    expect((await client.list()).sessions).toEqual([]);
  });

  const IGNORING = "ignore_startup_parameters = statement_timeout, idle_in_transaction_session_timeout";
  test.each([
    ["without it", () => postgres.newDatabase()],
    ["where it refuses them", () => behindPgBouncer("default_pool_size = 1")],
    ["where it ignores them", () => behindPgBouncer(`default_pool_size = 1\n${IGNORING}`)],
  ])("the time-outs hold %s, and reach no other client", async (_, urlOf) => {
    const url = await urlOf();
    const db = connectPostgres(url, 10_000);
    onTestFinished(() => db.destroy());
    const show = `select current_setting('statement_timeout') as statement,
      current_setting('idle_in_transaction_session_timeout') as idle`;
    const timeoutsOn = async (connection) => (await sql.raw(show).execute(connection)).rows;

    await expect(sql`select 1 / 0`.execute(db)).rejects.toThrow("division by zero");
    const seen = [
      await timeoutsOn(db),
      await db.transaction().execute(timeoutsOn),
      await db.transaction().setIsolationLevel("repeatable read").execute(timeoutsOn),
    ];
    expect(seen).toEqual(Array(3).fill([{ statement: "8s", idle: "5s" }]));
    expect(await queryPostgres(url, show)).toEqual([{ statement: "0", idle: "0" }]);
  });
});

test.skipIf(!HAS_SERVICES || !findProgram("openssl"))(
  "sslmode=require is explained when it fails, and each remedy that is named works",
  async () => {
    const tls = makeCertificate();
    const secured = await startPostgres(tls);
    onTestFinished(secured.remove);
    const [url, plain] = [await secured.newDatabase(), await postgres.newDatabase()];

    for (const failing of [url, plain]) {
      await expect(migratePostgres(`${failing}?sslmode=require`)).rejects.toThrow(/to mean verify-full/);
    }
    await migratePostgres(`${url}?sslmode=require&sslrootcert=${tls.cert}`);
    await migratePostgres(`${url}?sslmode=no-verify`);
    await migratePostgres(`${plain}?sslmode=disable`);
  },
);
