/** `pier serve`: runs a server until it is told to stop. */

import { fileURLToPath } from "node:url";
import { warn } from "../client/cli/terminal.ts";
import { createServer, type ServerOptions } from "../server/index.ts";

const EXPOSED =
  "warning: the server can be reached from the network without TLS, so tokens and transcripts can be read on the way. " +
  "Use --tls-cert and --tls-key, or put it behind a proxy and give --public-url.";

export interface ServeFlags extends Omit<ServerOptions, "workspaces" | "allowOrigins" | "channels"> {
  /** The path of their file. */
  channels?: string;
  workspace?: string[];
  allowOrigin?: string[];
}

export async function serve({ workspace, allowOrigin, channels: file, ...flags }: ServeFlags): Promise<void> {
  const channels = file ? (await import("../server/channels/file.ts")).readChannelsFile(file) : undefined;
  const server = await createServer({ ...flags, channels, workspaces: workspace, allowOrigins: allowOrigin });
  // An extension that starts another pi, as for a subagent, runs the script that this process was started with.
  process.argv[1] = fileURLToPath(new URL("bundle/cli.js", import.meta.resolve("@earendil-works/pi-coding-agent")));
  // Extensions run in this process, and what one of them throws from a timer must not end every session.
  process.on("uncaughtException", (err, origin) => server.log.error({ err, origin }, "an error was not handled"));

  // Extensions can leave timers behind, so the process does not wait to run out of work.
  const exitAfter = (stopping: Promise<void>): void => void stopping.finally(() => process.exit());
  process.on("SIGTERM", () => exitAfter(server.drain()));
  for (const signal of ["SIGINT", "SIGHUP"]) process.on(signal, () => exitAfter(server.close()));

  const url = await server.listen().catch(async (error: unknown) => {
    await server.close();
    throw error;
  });
  if (server.exposed) warn(EXPOSED);
  process.stdout.write(
    `Pier is listening on ${url}\nOpen ${server.base ?? url}/#token=${encodeURIComponent(server.token)}\n`,
  );
}
