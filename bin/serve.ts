/** `pier serve`: runs a server until it is told to stop. */

import { createServer, type ServerOptions } from "../server/index.ts";

export interface ServeFlags extends Omit<ServerOptions, "workspaces" | "allowOrigins"> {
  workspace?: string[];
  allowOrigin?: string[];
}

export async function serve({ workspace, allowOrigin, ...flags }: ServeFlags): Promise<void> {
  const server = await createServer({ ...flags, workspaces: workspace, allowOrigins: allowOrigin });
  const url = await server.listen().catch(async (error: unknown) => {
    await server.close();
    throw error;
  });

  // Extensions can leave timers behind, so the process does not wait to run out of work.
  const stop = (): void => void server.close().finally(() => process.exit());
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, stop);

  process.stdout.write(`Pier is listening on ${url}\nOpen ${url}/#token=${encodeURIComponent(server.token)}\n`);
}
