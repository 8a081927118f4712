/** `pier serve`: runs a server until it is told to stop. */

import { createServer, type ServerOptions } from "../server/index.ts";

export interface ServeFlags extends Omit<ServerOptions, "workspaces" | "allowOrigins"> {
  workspace?: string[];
  allowOrigin?: string[];
}

export async function serve({ workspace, allowOrigin, ...flags }: ServeFlags): Promise<void> {
  const server = await createServer({ ...flags, workspaces: workspace, allowOrigins: allowOrigin });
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
  process.stdout.write(`Pier is listening on ${url}\nOpen ${url}/#token=${encodeURIComponent(server.token)}\n`);
}
