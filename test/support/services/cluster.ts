/** Nodes in processes of their own, on a real PostgreSQL and NATS. */

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { spawnServer } from "../command.ts";
import { temporaryDirectory } from "../files.ts";
import { scriptModel } from "../pier.ts";
import { queryPostgres, startNats, startPostgres } from "./databases.ts";
import { startProxy } from "./proxy.ts";

/** A way to NATS on which `drops(message)` can lose what is on its way to the node. */
async function startLossyWire(nats) {
  const wire = Object.assign(await startProxy(nats), { drops: (_message) => false });
  const unread = new WeakMap();
  wire.down = (chunk, forward, connection) => {
    let text = (unread.get(connection) ?? "") + chunk.toString("latin1");
    for (let line = /^.*\r\n/.exec(text)?.[0]; line; line = /^.*\r\n/.exec(text)?.[0]) {
      const payload = line.startsWith("MSG ") ? Number(line.split(" ").at(-1)) + 2 : 0;
      if (text.length < line.length + payload) break;
      const message = text.slice(0, line.length + payload);
      if (!payload || !wire.drops(message)) forward(Buffer.from(message, "latin1"));
      text = text.slice(message.length);
    }
    unread.set(connection, text);
  };
  return wire;
}

/** @param flagsOf More flags for each node, by its index. */
export async function startCluster({ size = 3, lease = "4s", flagsOf = (_index) => [] } = {}) {
  const model = await scriptModel();
  // So small that every long message goes in pieces.
  const [postgres, nats] = await Promise.all([startPostgres(), startNats("max_payload: 8KB")]);
  onTestFinished(() => Promise.all([postgres.remove(), nats.remove()]));
  const [database, workspace] = [await postgres.newDatabase(), temporaryDirectory()];

  const wires = await Promise.all(Array.from({ length: size }, () => startLossyWire(nats)));
  const starting = wires.map((wire, index) => {
    const own = ["--nats", wire.url.replace("http", "nats"), "--data-dir", temporaryDirectory()];
    return spawnServer(["--database", database, "--lease", lease, ...own, ...flagsOf(index)], { cwd: workspace });
  });
  const nodes = await Promise.all(starting);
  const logFile = join(workspace, "log");
  return {
    model,
    postgres,
    nats,
    nodes,
    wires,
    database,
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
