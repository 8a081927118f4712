/** What `pier serve` does so that the other commands can wait for it and stop it. */

import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { warn } from "../../client/cli/terminal.ts";
import { FILES } from "../../local/paths.ts";
import { messageOf } from "../../protocol/errors.ts";
import { LogFile } from "./log-file.ts";
import { greeting, type ServerProcess, STARTED_BY } from "./running.ts";

const LOG_CHECK_MS = 1000;

type Origin = Pick<ServerProcess, "startedBy" | "unit">;

export class ThisProcess {
  private readonly origin = takeOrigin();
  private readonly inBackground = this.origin.startedBy === "detach" || this.origin.startedBy === "service";
  private readonly file: string;

  constructor(
    dataDir: string,
    private readonly graceMs: number,
  ) {
    this.file = join(dataDir, FILES.process);
    // A killed server may have had this process id, as is usual in a container. Its record would say "ready" too soon.
    this.removeRecord();
    if (!this.inBackground) return;
    const log = new LogFile(dataDir);
    // Once now, since a service that fails at every start never reaches the timer.
    log.maintain();
    setInterval(() => log.maintain(), LOG_CHECK_MS).unref();
  }

  /** Call this once the process holds the data directory, and handles signals. */
  starting(): void {
    this.write({});
    process.on("exit", () => this.removeRecord());
  }

  ready(address: { url: string; base: string }, token: string): void {
    // In the background stdout is the log, which people pass on when they ask for help. So it gets no token.
    process.stdout.write(this.inBackground ? `Pier is listening on ${address.url}\n` : greeting(address, token));
    this.write({ address });
  }

  private write(progress: Pick<ServerProcess, "address">): void {
    const record: ServerProcess = { pid: process.pid, ...this.origin, graceMs: this.graceMs, ...progress };
    try {
      writeFileSync(`${this.file}.new`, JSON.stringify(record), { mode: 0o600 });
      renameSync(`${this.file}.new`, this.file);
    } catch (error) {
      // A terminal or a service manager can still stop the server, which must start even on a full disk.
      if (this.origin.startedBy !== "detach") return;
      warn(`Cannot write ${this.file} (${messageOf(error)}), without which "pier stop" cannot find the server.`);
      process.kill(process.pid, "SIGINT");
    }
  }

  private removeRecord(): void {
    try {
      // This process does not hold the lock now, so the record could be that of another server.
      const { pid } = JSON.parse(readFileSync(this.file, "utf8")) as ServerProcess;
      if (pid === process.pid) rmSync(this.file);
    } catch {
      // A record that is left behind does no harm.
    }
  }
}

/** Removes the variable, since a `pier serve` that the agent runs would inherit it. */
function takeOrigin(): Origin {
  const startedBy = process.env[STARTED_BY];
  delete process.env[STARTED_BY];
  if (startedBy === "detach" || startedBy === "service") return { startedBy };

  // systemd names the process that it started. That is the parent if the launcher had to hand over to another Node.
  const started = process.channel ? process.ppid : process.pid;
  if (process.env.SYSTEMD_EXEC_PID !== String(started)) return { startedBy: "terminal" };
  return { startedBy: "systemd", unit: ownUnit() };
}

function ownUnit(): string | undefined {
  try {
    return /([^/\n]+\.service)$/m.exec(readFileSync("/proc/self/cgroup", "utf8"))?.[1];
  } catch {
    return undefined;
  }
}
