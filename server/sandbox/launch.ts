/** The server's end of a sandbox's launcher. */

import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import type { Duplex } from "node:stream";
import { inPackage } from "../../local/package.ts";
import { lastBytes } from "../../protocol/text.ts";
import { killGroup } from "../common/kill.ts";
import { CHANNEL_FD } from "../workers/descriptors.ts";
import type { FromLauncher, Policy, ToLauncher } from "./launcher/messages.ts";

const SCRIPT = inPackage("dist/server/sandbox/launcher/main.js");

const STDERR_KEPT = 2000;
/** How long a launcher has to close its proxy and end. */
const STOP_MS = 2000;

export class Launch {
  /** The connection to the program inside. */
  readonly pipe: Duplex;
  /** Resolves when the launcher and everything inside have ended. `stderr` is the end of what they printed. */
  readonly ended: Promise<{ succeeded: boolean; stderr: string }>;
  private readonly child: ChildProcess;
  private readonly allowing: (() => void)[] = [];

  /** @param emptyFolder The library guards names such as `.git/hooks` in the launcher's directory, by making them. */
  constructor(policy: Policy, emptyFolder: string, refused: (host: string) => void) {
    const child = fork(SCRIPT, {
      cwd: emptyFolder,
      execArgv: ["--max-semi-space-size=2"],
      stdio: ["ignore", "ignore", "pipe", "pipe", "ipc"],
      detached: true,
    });
    this.child = child;
    this.pipe = child.stdio[CHANNEL_FD] as Duplex;

    let stderr = "";
    child.stderr?.setEncoding("utf8").on("data", (piece: string) => {
      stderr = lastBytes(stderr + piece, STDERR_KEPT);
    });
    child.on("message", (message: FromLauncher) => {
      if (message.type === "refused") refused(message.host);
      else this.allowing.shift()?.();
    });
    child.once("exit", () => this.kill());
    // `once` rejects if the process could not start.
    this.ended = Promise.all([once(child, "exit"), child.stderr && once(child.stderr, "close")]).then(
      () => ({ succeeded: child.exitCode === 0, stderr: stderr.trim() }),
      (error: Error) => ({ succeeded: false, stderr: error.message }),
    );
    this.send({ type: "start", policy });
  }

  /** Resolves when new connections follow the new list. */
  async allow(domains: string[]): Promise<void> {
    const allowed = new Promise<void>((resolve) => this.allowing.push(resolve));
    this.send({ type: "allow", domains });
    await Promise.race([allowed, this.ended]);
  }

  async stop(): Promise<void> {
    this.pipe.destroy();
    if (this.child.connected) this.child.disconnect();
    const timer = setTimeout(() => this.kill(), STOP_MS);
    await this.ended;
    clearTimeout(timer);
  }

  private kill(): void {
    if (this.child.pid !== undefined) killGroup(this.child.pid);
  }

  private send(message: ToLauncher): void {
    // Sending fails only when the process has gone, which its exit reports.
    this.child.send(message, () => {});
  }
}

/** Says what to install or change, from what a sandbox printed as it failed to start. */
export function explainFailure(stderr: string): string {
  const cause = `The sandbox could not start (${stderr || "it gave no reason"}).`;
  if (/not (found|installed)|ENOENT/i.test(stderr)) {
    return `${cause} Install bubblewrap, socat and ripgrep, for example with: sudo apt-get install bubblewrap socat ripgrep`;
  }
  if (!/namespace|uid.map|not permitted|permission/i.test(stderr)) return cause;
  return (
    `${cause} It needs user namespaces. On Ubuntu 24.04, set the sysctl kernel.apparmor_restrict_unprivileged_userns to 0. ` +
    "In a container, or in a systemd unit with RestrictNamespaces, allow them there."
  );
}
