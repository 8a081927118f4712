/** What accounts cost: a member's list in a large team, and the time that a removal takes. */

import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { connect } from "../../dist/client/index.js";
import { queryPostgres, startNats, startPostgres } from "../support/services/databases.ts";
import { seedTeam } from "../support/team-data.ts";
import { until } from "../support/views.ts";
import { check, timed, typicalMs } from "./measuring.ts";
import { afterRun } from "./processes.ts";

/** The small team has just enough sessions to fill a member's first page. */
const SIZES = [
  { people: 2, sessions: 100 },
  { people: 200, sessions: 10_000 },
  { people: 2000, sessions: 100_000 },
];

export async function team(model, start) {
  const figures = await listing("SQLite", async () => {
    const server = await start(model);
    const db = new DatabaseSync(join(server.box.home, ".pier/pier.db"), { timeout: 10_000 });
    afterRun(() => db.close());
    return { server, run: (sql) => db.exec(sql) };
  });
  const server = await start(model);
  return {
    ...figures,
    "A removal has ended a person's socket and run after, ms": await removing(model, server, server),
  };
}

export async function teamInCluster(model, start) {
  const [postgres, nats] = [await startPostgres(), await startNats()];
  afterRun(() => Promise.all([postgres.remove(), nats.remove()]));
  const figures = await listing("PostgreSQL", async () => {
    const database = await postgres.newDatabase();
    const server = await start(model, { flags: ["--database", database] });
    // The database would analyse new rows by itself, within a minute.
    const run = (sql) => queryPostgres(database, sql).then(() => queryPostgres(database, "analyze"));
    return { server, run };
  });
  const shared = ["--database", await postgres.newDatabase(), "--nats", nats.url];
  const first = await start(model, { flags: shared });
  const second = await start(model, { box: first.box, flags: [...shared, "--data-dir", "../other"] });
  return { ...figures, "A removal has ended them on another node after, ms": await removing(model, first, second) };
}

async function addMember(admin, server) {
  const { id } = await admin.team.add({ name: "Ann", trusted: true, workspaces: [server.box.cwd] });
  const { token } = await admin.team.createToken({ user: id });
  const member = await connect({ url: server.url, token });
  afterRun(() => member.close());
  return member;
}

async function listing(database, startEmpty) {
  const figures = {};
  for (const size of SIZES) {
    const { server, run } = await startEmpty();
    const admin = await server.connect();
    await admin.create();
    const member = await addMember(admin, server);
    await seedTeam(run, { ...size, member: member.access.user.id });
    const list = async () => check((await member.list()).sessions.length === 50, "the list is short");
    const [people, sessions] = [size.people, size.sessions].map((count) => count.toLocaleString("en-US"));
    figures[`A member's list among ${people} people and ${sessions} sessions, ${database}, ms`] = await typicalMs(list);
    await server.stop();
  }
  return figures;
}

async function removing(model, adminsNode, membersNode) {
  const admin = await adminsNode.connect();
  const member = await addMember(admin, membersNode);
  const session = await member.create();
  await session.prompt(model.job({ tokens: 1e6, rate: 20 }).prompt);
  const watched = await admin.attach(session.id);
  await until(watched, ({ live }) => live.length > 0);
  const closed = new Promise((resolve) => member.subscribe(() => member.error && resolve()));
  return timed(() =>
    Promise.all([admin.team.remove(member.access.user.id), closed, until(watched, ({ run }) => run === null)]),
  );
}
