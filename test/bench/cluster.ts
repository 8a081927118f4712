/** Two nodes, on a real PostgreSQL and NATS. */

import { startNats, startPostgres } from "../support/services.ts";
import { until } from "../support/views.ts";
import { check, startViewers, stream, timed } from "./measuring.ts";
import { afterRun } from "./processes.ts";

export async function cluster(model, start) {
  const [postgres, nats] = [await startPostgres(), await startNats()];
  afterRun(() => Promise.all([postgres.remove(), nats.remove()]));
  const shared = ["--database", await postgres.newDatabase(), "--nats", nats.url];
  const owner = await start(model, { flags: shared });
  const other = await start(model, { box: owner.box, flags: [...shared, "--data-dir", "../other"] });

  const watchedFrom = async (node) => {
    const viewers = startViewers(node);
    await stream(model, owner, viewers, { tokens: 2000, rate: 1000 });
    return stream(model, owner, viewers, { tokens: 1000, rate: 200 });
  };
  const [near, far] = [await watchedFrom(owner), await watchedFrom(other)];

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
    "Takeover after SIGKILL with a 10 s lease, s": takeoverMs / 1000,
  };
}
