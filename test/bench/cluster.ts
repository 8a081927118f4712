/** Two nodes, on a real PostgreSQL and NATS. */

import { queryPostgres, startNats, startPostgres } from "../support/services/databases.ts";
import { until } from "../support/views.ts";
import { check, startViewers, stream, timed } from "./measuring.ts";
import { afterRun } from "./processes.ts";

export async function cluster(model, start) {
  const [postgres, nats] = [await startPostgres(), await startNats()];
  afterRun(() => Promise.all([postgres.remove(), nats.remove()]));
  const database = await postgres.newDatabase();
  const shared = ["--database", database, "--nats", nats.url];
  const owner = await start(model, { flags: shared });
  const other = await start(model, { box: owner.box, flags: [...shared, "--data-dir", "../other"] });

  const watchedFrom = async (node) => {
    const viewers = startViewers(node);
    await stream(model, owner, viewers, { tokens: 2000, rate: 1000 });
    return stream(model, owner, viewers, { tokens: 1000, rate: 200 });
  };
  const [near, far] = [await watchedFrom(owner), await watchedFrom(other)];

  /** The costs are those of the node that the viewers are on. */
  const relaying = { ...owner, cpuMs: other.cpuMs };
  const crowd = await stream(model, relaying, startViewers(other), { each: 1000, tokens: 2000, rate: 200 });

  // Only a transaction that writes takes an id.
  const writes = async () => Number((await queryPostgres(database, "select txid_current() as id"))[0].id);
  const work = { sessions: 50, each: 3, rate: 50, apartMs: 40, tokens: 750, turns: 5 };
  const writesBefore = await writes();
  const busy = await stream(model, owner, startViewers(owner), work);
  const writesEach = ((await writes()) - writesBefore) / (work.sessions * work.turns);

  const id = await owner.create();
  await owner.prompt(id, model.job({ tokens: 1e6, rate: 20 }).prompt);
  const session = await (await other.connect()).attach(id);
  await until(session, ({ live }) => live.length > 0);
  const takeoverMs = await timed(() =>
    owner.stop().then(() => until(session, ({ items }) => items.at(-1).code === "interrupted")),
  );
  check(session.view.paused === "interrupted", "the run was not recovered");
  return {
    "Relay's added latency, median, ms": far.median - near.median,
    "Token to a viewer on another node, p99, ms": far.p99,
    "1,000 viewers on another node: its cores": crowd.cores,
    "50 sessions on one node: its cores": busy.cores,
    "50 sessions on one node: p99, ms": busy.p99,
    "Write transactions per model turn": writesEach,
    "Takeover after SIGKILL with a 10 s lease, s": takeoverMs / 1000,
  };
}
