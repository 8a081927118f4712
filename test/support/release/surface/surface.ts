/** Reads a build's public surface. breaks.ts says what a part holds. */

import { onTestFinished } from "vitest";
import { BOT, startBridge } from "../../chat.ts";
import { temporaryDirectory } from "../../files.ts";
import { scriptModel } from "../../pier.ts";
import { connectWith, load } from "../builds.ts";
import { readCommandLine } from "./command-line.ts";
import { readConstants, readMembers, readTypes, readValues, readWire } from "./package.ts";
import { readRoutes } from "./routes.ts";

export async function readSurface(build) {
  const commandLine = await readCommandLine(build);
  const types = readTypes(build);
  const { server, url, channel } = await startServer(build);
  const client = await connectWith(build, { url, token: server.token });
  const session = await client.create();
  const { COMMANDS, FrameReader, PierError } = load(build, "pi-pier/protocol");
  const { UndeliverableError } = load(build, "pi-pier/channels");

  const objects = {
    "pi-pier: type PierServer": server,
    "pi-pier/client: type Pier": client,
    "pi-pier/client: type Session": session,
    "pi-pier/client: type Files": session.files,
    "pi-pier/client: type Outbox": client.outbox,
    "pi-pier/client: type SessionList": client.sessions,
    "pi-pier/protocol: type FrameReader": new FrameReader(),
    "pi-pier/protocol: type PierError": new PierError("internal", ""),
    "pi-pier/channels: type UndeliverableError": new UndeliverableError(),
  };
  const tokens = { owner: server.token };
  for (const role of ["viewer", "driver"]) tokens[role] = (await client.share(session.id, { role })).token;

  return {
    values: readValues(build),
    members: readMembers(objects, types),
    types,
    wire: readWire(build),
    constants: readConstants(build),
    commandLine,
    routes: await readRoutes({ url, tokens, session: session.id, commands: COMMANDS, channel }),
  };
}

async function startServer(build) {
  const [{ webhook }] = await Promise.all([startBridge(), scriptModel()]);
  const server = await load(build, "pi-pier").createServer({
    port: 0,
    dataDir: temporaryDirectory(),
    workspaces: [temporaryDirectory()],
    logLevel: "silent",
    channels: { bot: BOT, plugins: [load(build, "pi-pier/channels").webhookChannel(webhook)] },
  });
  onTestFinished(() => server.close());
  return { server, url: await server.listen(), channel: webhook.id };
}
