/** Nodes in processes of their own, on a real PostgreSQL and NATS. */

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { spawnServer } from "./command.ts";
import { temporaryDirectory } from "./files.ts";
import { scriptModel } from "./pier.ts";
import { queryPostgres, startNats, startPostgres } from "./services.ts";

/** @param flagsOf More flags for each node, by its index. */
export async function startCluster({ size = 3, lease = "4s", flagsOf = (_index) => [] } = {}) {
  const model = await scriptModel();
  // So small that every long message goes in pieces.
  const [postgres, nats] = await Promise.all([startPostgres(), startNats("max_payload: 8KB")]);
  onTestFinished(() => Promise.all([postgres.remove(), nats.remove()]));
  const [database, workspace] = [await postgres.newDatabase(), temporaryDirectory()];

  const shared = ["--database", database, "--nats", nats.url, "--lease", lease];
  const starting = Array.from({ length: size }, (_, index) =>
    spawnServer([...shared, "--data-dir", temporaryDirectory(), ...flagsOf(index)], { cwd: workspace }),
  );
  const nodes = await Promise.all(starting);
  const logFile = join(workspace, "log");
  return {
    model,
    postgres,
    nats,
    nodes,
    workspace,
    query: (...what) => queryPostgres(database, ...what),
    /** The lines that tools have appended to the file `log`. */
    log: () => (existsSync(logFile) ? readFileSync(logFile, "utf8").trimEnd().split("\n") : []),
    /** A new session, with a viewer on each node. It has no owner yet. */
    async watchEverywhere(options) {
      const clients = await Promise.all(nodes.map((node, index) => node.connect({ name: `On ${index}` })));
      const made = await clients[0].create(options);
      return {
        clients,
        sessions: [made, ...(await Promise.all(clients.slice(1).map((client) => client.attach(made.id))))],
      };
    },
  };
}
