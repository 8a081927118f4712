/** `pier serve`: runs a server until it is told to stop. */

import { dataDirOf } from "../client/cli/locate.ts";
import { warn } from "../client/cli/terminal.ts";
import { createServer } from "../server/create-server.ts";
import type { PierServer, ServerOptions } from "../server/index.ts";
import { toGraceMs } from "../server/options.ts";
import { ThisProcess } from "./background/this-process.ts";

const EXPOSED =
  "warning: the server can be reached from the network without TLS, so tokens and transcripts can be read on the way. " +
  "Use --tls-cert and --tls-key, or put it behind a proxy and give --public-url.";

export interface ServeFlags extends Omit<ServerOptions, "workspaces" | "allowOrigins" | "allowDomains" | "channels"> {
  /** The path of the channels' JSON file. */
  channels?: string;
  workspace?: string[];
  allowOrigin?: string[];
  allowDomain?: string[];
}

export async function serve({
  workspace,
  allowOrigin,
  allowDomain,
  channels: file,
  ...flags
}: ServeFlags): Promise<void> {
  // Other commands exit when nobody reads their output, but a server must keep running.
  process.stdout.removeAllListeners("error").on("error", () => {});
  const thisProcess = new ThisProcess(dataDirOf(flags), toGraceMs(flags.grace));

  const channels = file ? (await import("../server/channels/file.ts")).readChannelsFile(file) : undefined;
  const server = await createServer({
    ...flags,
    channels,
    workspaces: workspace,
    editableWorkspaces: true,
    allowOrigins: allowOrigin,
    allowDomains: allowDomain,
    workers: true,
  });
  // What a chat tool or a library throws from a timer must not end every session.
  process.on("uncaughtException", (err, origin) => server.log.error({ err, origin }, "an error was not handled"));

  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"] as const) process.on(signal, () => void stop(server, signal));
  thisProcess.starting();

  const url = await server.listen().catch(async (error: unknown) => {
    await server.close();
    throw error;
  });
  if (server.exposed) warn(EXPOSED);
  thisProcess.ready({ url, base: server.base ?? url }, server.token);
}

async function stop(server: PierServer, signal: NodeJS.Signals): Promise<void> {
  server.log.warn({ signal }, `stopping, because the process got ${signal}`);
  try {
    await (signal === "SIGTERM" ? server.drain() : server.close());
  } catch (err) {
    server.log.error({ err }, "could not stop cleanly");
    process.exitCode = 1;
  }
  // A chat tool can leave timers behind, so the process does not wait to run out of work.
  process.exit();
}
