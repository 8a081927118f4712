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
    ...(await removals(model, server, server)),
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
  return { ...figures, ...(await removals(model, first, second)) };
}

async function addMember(admin, server) {
  const { id } = await admin.team.add({ name: "Ann", trusted: true, workspaces: [server.box.cwd] });
  const { token } = await admin.team.createToken({ user: id });
  return { id, token };
}

async function connectAs(token, server) {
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
    const { id, token } = await addMember(admin, server);
    const member = await connectAs(token, server);
    await seedTeam(run, { ...size, member: id });
    const list = async () => check((await member.list()).sessions.length === 50, "the list is short");
    const [people, sessions] = [size.people, size.sessions].map((count) => count.toLocaleString("en-US"));
    figures[`A member's list among ${people} people and ${sessions} sessions, ${database}, ms`] = await typicalMs(list);
    await server.stop();
  }
  return figures;
}

async function removals(model, adminsNode, membersNode) {
  const name = `A removal on ${adminsNode === membersNode ? "the same" : "another"} node has ended a person's`;
  return {
    [`${name} socket and run after, ms`]: await removing(model, adminsNode, membersNode, 1),
    [`${name} ten sockets and ten runs after, ms`]: await removing(model, adminsNode, membersNode, 10),
  };
}

/** The person has so many sockets, and has started a run from each. */
async function removing(model, adminsNode, membersNode, sockets) {
  const admin = await adminsNode.connect();
  const { id, token } = await addMember(admin, membersNode);
  const endings = [];
  for (let count = 0; count < sockets; count++) {
    const member = await connectAs(token, membersNode);
    const session = await member.create();
    await session.prompt(model.job({ tokens: 1e6, rate: 20 }).prompt);
    const watched = await admin.attach(session.id);
    await until(watched, ({ live }) => live.length > 0);
    const closed = new Promise((resolve) => member.subscribe(() => member.error && resolve()));
    endings.push(() => Promise.all([closed, until(watched, ({ run }) => run === null)]));
  }
  return timed(() => Promise.all([admin.team.remove(id), ...endings.map((ended) => ended())]));
}
