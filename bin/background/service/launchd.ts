/** The service as a launchd agent. */

import { homedir } from "node:os";
import { join } from "node:path";
import { waitFor } from "../processes.ts";
import { attempt, type Manager, run, type Service, type State } from "./manager.ts";
import { LABEL, propertyList } from "./property-list.ts";

/** How long launchd may take to let go of an agent whose process has ended. */
const UNLOADING_MS = 10_000;

export class Launchd implements Manager {
  private readonly domain = `gui/${process.getuid?.()}`;
  private readonly target = `${this.domain}/${LABEL}`;
  readonly name = "launchd";
  readonly file = join(homedir(), "Library", "LaunchAgents", `${LABEL}.plist`);
  readonly startCommand = `launchctl bootstrap ${this.domain} ~/Library/LaunchAgents/${LABEL}.plist`;

  render(service: Service): Map<string, string> {
    return new Map([[this.file, propertyList(service)]]);
  }

  async state(): Promise<State> {
    const { succeeded, output } = await attempt("launchctl", ["print", this.target]);
    if (!succeeded) {
      await this.requireDomain();
      return { active: false, exited: true };
    }
    const hasProcess = /^\s*pid = \d/m.test(output);
    const hasRun = /^\s*last (exit code = \d|terminating signal)/m.test(output);
    return { active: true, exited: hasRun && !hasProcess };
  }

  async start(stopTimeoutMs: number): Promise<void> {
    await this.stop(stopTimeoutMs);
    // launchd remembers that a label was disabled, even after its file has gone.
    await run("launchctl", ["enable", this.target]);
    await run("launchctl", ["bootstrap", this.domain, this.file]);
  }

  /** `bootout` can return, or fail, while the agent is still ending. Until it has gone, it cannot be loaded again. */
  async stop(stopTimeoutMs: number): Promise<void> {
    const hasGone = async (): Promise<boolean> => !(await this.state()).active;
    if (await hasGone()) return;
    const { succeeded, problem } = await attempt("launchctl", ["bootout", this.target]);
    if (await waitFor(hasGone, stopTimeoutMs + UNLOADING_MS)) return;
    throw new Error(`launchd has not stopped ${this.target}${succeeded ? "" : ` (${problem})`}.`);
  }

  async remove(stopTimeoutMs: number, removeFiles: () => void): Promise<void> {
    await this.stop(stopTimeoutMs);
    removeFiles();
  }

  async limitation(): Promise<string> {
    return "the service runs while you are logged in to this Mac's desktop, and it is awake";
  }

  private async requireDomain(): Promise<void> {
    const { succeeded, problem } = await attempt("launchctl", ["print", this.domain]);
    if (succeeded) return;
    const advice = 'Log in to the Mac\'s desktop as this user, or use "pier serve --detach".';
    throw new Error(`This user has no launchd session to run a service (${problem}). ${advice}`);
  }
}
