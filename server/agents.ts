/** Sets up where a server's agents run: in its own process, or in workers. */

import { join } from "node:path";
import { FILES } from "../local/paths.ts";
import { inProcess } from "./agent/in-process.ts";
import type { AgentOptions } from "./agent/setup/options.ts";
import type { Clock } from "./common/clock.ts";
import type { Log } from "./common/log.ts";
import type { ModelRelay } from "./common/port/model-relay.ts";
import type { Agents } from "./common/port/port.ts";
import { SessionFolders } from "./common/session-folders.ts";
import type { Settings } from "./options.ts";
import type { WorkerPool } from "./workers/pool.ts";
import type { EarlyWorker } from "./workers/spawn.ts";

export interface ServerAgents extends Agents {
  /** Undefined if the agents run in this process. */
  pool: WorkerPool | undefined;
  /** A server without workers has them too, since an earlier server on its data directory may have left some. */
  workingCopies: SessionFolders;
}

/** These two are called only after the server's other parts have been made. */
interface Chat extends Required<Pick<AgentOptions, "profileFor">> {
  relay(): ModelRelay;
}

export async function openAgents(
  settings: Settings & { dataDir: string; earlyWorker?: EarlyWorker | undefined },
  clock: Clock,
  log: Log,
  chat: Chat,
): Promise<ServerAgents> {
  const { endpoint, approve, dataDir, workers, earlyWorker } = settings;
  const { profileFor } = chat;
  const workingCopies = new SessionFolders(join(dataDir, FILES.workingCopies));
  if (!workers) return { ...(await inProcess({ ...settings, log, profileFor })), pool: undefined, workingCopies };

  const { WorkerPool } = await import("./workers/pool.ts");
  // Named one by one, since only plain data can be sent to a worker.
  const { tools, systemPrompt, appendSystemPrompt, extensions, skills, contextFiles, discover } = settings.pi;
  const pi = {
    tools,
    systemPrompt,
    appendSystemPrompt,
    extensions,
    skills,
    contextFiles,
    discover,
    settings: settings.pi.settings,
  };
  const pool = new WorkerPool({
    endpoint,
    approve,
    dataDir,
    pi,
    workingCopies: workingCopies.root,
    maxWorkers: workers.max,
    earlyWorker,
    clock,
    log,
    chatAgents: () => inProcess({ ...settings, log, profileFor, withoutUserExtensions: true, relay: chat.relay() }),
  });
  return { connect: pool.connect, close: () => pool.close(), pool, workingCopies };
}
