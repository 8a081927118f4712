import { sql } from "kysely";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { NodeLease } from "../../../server/cluster/lease.ts";
import { MIGRATIONS } from "../../../server/store/migrations.ts";
import { Leases } from "../../../server/store/postgres/leases.ts";
import { connectPostgres, migratePostgres } from "../../../server/store/postgres/open.ts";
import { spawnServer } from "../../support/command.ts";
import { http } from "../../support/http.ts";
import { scriptModel, startServer } from "../../support/pier.ts";
import { HAS_SERVICES, queryPostgres, startPostgres } from "../../support/services/databases.ts";
import { ask, lines } from "../../support/views.ts";

const postgres = HAS_SERVICES && (await startPostgres());
afterAll(() => postgres?.remove?.());

/** Starts a node in a process of its own, and makes this process a later release, which has one more migration. */
async function startOlderNode(safeBesideOlderNodes, lease = "10m") {
  await scriptModel();
  const database = await postgres.newDatabase();
  const older = await spawnServer(["--database", database, "--lease", lease]);
  const schema = MIGRATIONS.length;
  MIGRATIONS.push({ run: (db) => sql`create table later (id text)`.execute(db), safeBesideOlderNodes });
  onTestFinished(() => void MIGRATIONS.pop());
  return {
    older,
    database,
    startNewer: () => startServer({ database, workspaces: [older.workspace] }),
    isMigrated: async () => (await queryPostgres(database, "select version from schema_version"))[0].version > schema,
  };
}

describe.skipIf(!HAS_SERVICES)("a later release's migration", () => {
  test("runs beside an older node if it is safe there", async () => {
    const { older, startNewer, isMigrated } = await startOlderNode(true);
    await startNewer();
    const session = await (await older.connect()).create();
    await ask(session, "Go");
    expect([await isMigrated(), lines(session)]).toEqual([true, ["user: Go", "assistant: echo: Go"]]);
  });

  test("is otherwise refused, with the reason, until that node has stopped", async () => {
    const { older, startNewer, isMigrated } = await startOlderNode(false);
    await expect(startNewer()).rejects.toThrow(/not safe while an older Pier uses it, and one node is still running/);
    expect([await isMigrated(), (await http(`${older.url}/readyz`)).status]).toEqual([false, 200]);

    await older.stop();
    const newer = await startNewer();
    expect([await isMigrated(), (await http(`${newer.url}/readyz`)).status]).toEqual([true, 200]);
  });

  test("is not held up by a stopped node whose lease was lost to it before it ended in the database", async () => {
    const database = await postgres.newDatabase();
    await migratePostgres(database);
    const db = connectPostgres(database);
    onTestFinished(() => db.destroy());
    const timers = [];
    const clock = {
      after(_, action) {
        timers.push(action);
        return () => {};
      },
    };
    const timing = { leaseMs: 600_000, heartbeatMs: 1000 };
    const lease = new NodeLease(new Leases(db), timing, { clock, log: { warn() {} } }, () => {});
    await lease.start();
    const [giveUp] = timers;
    giveUp();
    expect(lease.id).toBeUndefined();
    await lease.close();
    expect(await queryPostgres(database, "select id from nodes")).toEqual([]);
  });

  test("keeps out an older node that was frozen meanwhile", async () => {
    const { older, database, startNewer } = await startOlderNode(false, "4s");
    const client = await older.connect();
    older.process.child.kill("SIGSTOP");
    const leases = () => queryPostgres(database, "select id from nodes where lease_ends > now()");
    await expect.poll(leases, { interval: 200 }).toEqual([]);
    await startNewer();

    older.process.child.kill("SIGCONT");
    await expect.poll(async () => (await http(`${older.url}/readyz`)).body.error?.message).toContain("Upgrade it");
    await expect(client.create()).rejects.toThrow("A newer Pier has migrated the database");
    // The first release's ids name no schema.
    const register = queryPostgres(database, "insert into nodes values ('9-Kq3_x0ZbT1', now())");
    await expect(register).rejects.toThrow("nodes_know_schema");
  });
});
