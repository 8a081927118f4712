/** A real server in the test's own process, on a scripted model. */

import { onTestFinished } from "vitest";
import { connect } from "../../client/index.ts";
import { createServer } from "../../server/index.ts";
import { temporaryDirectory } from "./files.ts";
import { startModel } from "./services/model.ts";
import { reservePort } from "./services/ports.ts";
import { ON_WORKERS } from "./soak.ts";

/** Starts a scripted model and makes it the default of servers that start from now on. */
export async function scriptModel() {
  const model = await startModel();
  onTestFinished(() => model.close());
  process.env.OPENAI_COMPATIBLE_BASE_URL = model.url;
  process.env.OPENAI_COMPATIBLE_MODEL = "scripted";
  return model;
}

export async function connectTo(url, token, options) {
  const client = await connect({ url, token, ...options });
  onTestFinished(() => client.close());
  return client;
}

/** The project "workers" runs some suites again with their agents in workers, wherever the options allow that. */
function placement({ customTools, extensions = [], modelRuntime }) {
  const plain = !customTools && !modelRuntime && extensions.every((extension) => typeof extension === "string");
  return { workers: plain && ON_WORKERS };
}

export async function startServer(options = {}) {
  const workspace = options.workspaces?.[0] ?? temporaryDirectory();
  const port = await reservePort();
  const defaults = { dataDir: temporaryDirectory(), workspaces: [workspace], port, logLevel: "silent" };
  const settings = { ...defaults, ...placement(options), ...options };
  const host = {
    workspace,
    dataDir: settings.dataDir,
    /** Starts again on the same port and data. */
    async start(changes) {
      host.server = await createServer(Object.assign(settings, changes));
      host.url = await host.server.listen();
      host.token = host.server.token;
    },
    stop: () => host.server?.close(),
    async restart(changes) {
      await host.stop();
      await host.start(changes);
    },
    connect: (more) => connectTo(host.url, host.token, more),
  };
  onTestFinished(host.stop);
  await host.start();
  return host;
}

/** The usual start: a model, a server, a client and a new session. */
export async function startSession(options) {
  const model = await scriptModel();
  const host = await startServer(options);
  const client = await host.connect();
  return { model, host, client, session: await client.create() };
}

/** A client that came in by a new link to `session`, and has it attached. */
export async function invite({ client, session }, role, name = undefined) {
  const { url, token, link } = await client.share(session.id, { role });
  const guest = await connectTo(url, undefined, { name });
  return { client: guest, session: await guest.attach(session.id), url, token, link };
}
