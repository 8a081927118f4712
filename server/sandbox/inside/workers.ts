/** Starts a worker for each port that the server opens, and watches it as the server watches its own. */

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { FILES } from "../../../local/paths.ts";
import type { Clock } from "../../common/clock.ts";
import type { Log } from "../../common/log.ts";
import type { FromAgent } from "../../common/port/from-agent.ts";
import type { Port } from "../../common/port/port.ts";
import type { ToAgent } from "../../common/port/to-agent.ts";
import { spawnWorker } from "../../workers/spawn.ts";
import { WorkerProcess } from "../../workers/worker.ts";
import { type FromSupervisor, LONGEST_TEXT, type Start } from "../messages.ts";
import { PIER_FOLDER } from "./files.ts";

const NO_EVENTS = { checked: () => {}, extensionsLoaded: () => {}, exited: () => {} };

export class Workers {
  private readonly open = new Map<number, { worker: WorkerProcess; port: Port }>();

  constructor(
    private readonly start: Start,
    private readonly tell: (message: FromSupervisor) => void,
    private readonly tools: { clock: Clock; log: Log },
  ) {}

  send(id: number, message: ToAgent): void {
    (this.open.get(id) ?? this.add(id)).port.send(message);
  }

  async close(id: number): Promise<void> {
    const { worker, port } = this.open.get(id) ?? {};
    void port?.close();
    await worker?.end();
    this.open.delete(id);
    this.tell({ type: "portClosed", port: id });
  }

  private add(id: number): { worker: WorkerProcess; port: Port } {
    const { cwd, pi, warnings, workerFlags } = this.start;
    mkdirSync(cwd, { recursive: true });
    const worker = new WorkerProcess(spawnWorker(workerFlags), this.tools.clock, this.tools.log, NO_EVENTS);
    const workingCopies = join(PIER_FOLDER, FILES.workingCopies);
    const settings = { endpoint: undefined, pi, approve: true, dataDir: undefined, workingCopies, sandboxed: true };
    worker.assign({ role: "own", project: { cwd, trusted: null } }, settings);

    const forward = (message: unknown): void => this.tell({ type: "port", port: id, message });
    const lost = ({ message }: Error): void =>
      this.tell({ type: "portLost", port: id, reason: message.slice(0, LONGEST_TEXT) });
    const opened = { worker, port: worker.connect({ type: "job" }, { receive: forward, lost }) };
    this.open.set(id, opened);
    for (const text of warnings) {
      forward({ type: "display", event: { type: "notify", level: "warning", text } } satisfies FromAgent);
    }
    return opened;
  }
}
