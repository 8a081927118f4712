/** Starts a server's first worker before the server's own code is loaded, since loading pi takes longer. */

import { resolveOptions, type ServerOptions } from "./options.ts";
import type { PierServer } from "./server.ts";
import { EarlyWorker } from "./workers/spawn.ts";

export async function createServer(options: ServerOptions = {}): Promise<PierServer> {
  const settings = resolveOptions(options);
  const earlyWorker = settings.workers && new EarlyWorker();
  try {
    const { openServer } = await import("./server.ts");
    return await openServer(settings, earlyWorker);
  } finally {
    earlyWorker?.discard();
  }
}
