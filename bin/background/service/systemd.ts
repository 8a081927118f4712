/** The service as a systemd user unit. */

import { join } from "node:path";
import { FILES } from "../../../local/paths.ts";
import { attempt, type Manager, run, type Service, type State } from "./manager.ts";
import { configHome } from "./record.ts";
import { environmentFile, unitFile } from "./unit-file.ts";

const UNIT = "pier.service";

export class Systemd implements Manager {
  readonly name = "systemd";
  readonly file = join(configHome(), "systemd", "user", UNIT);
  readonly startCommand = "systemctl --user start pier";

  render(service: Service): Map<string, string> {
    const variables = join(service.dataDir, FILES.serviceEnvironment);
    return new Map([
      [variables, environmentFile(service.environment)],
      [this.file, unitFile(service, variables)],
    ]);
  }

  async state(): Promise<State> {
    const args = ["--user", "show", UNIT, "--property=ActiveState,SubState"];
    const { succeeded, output, problem } = await attempt("systemctl", args);
    if (!succeeded) {
      const where = "That is usual in a container, and after su or sudo.";
      const advice = 'Log in as this user, or use "pier serve --detach".';
      throw new Error(`This user has no systemd to run a service (${problem}). ${where} ${advice}`);
    }
    const active = !/^ActiveState=(inactive|failed)$/m.test(output);
    return { active, exited: !active || /^SubState=auto-restart/m.test(output) };
  }

  /** systemd keeps to the unit's own time-out, and `systemctl` waits for it. */
  async start(): Promise<void> {
    await systemctl("daemon-reload");
    await systemctl("enable", UNIT);
    await systemctl("restart", UNIT);
  }

  stop(): Promise<void> {
    return systemctl("stop", UNIT);
  }

  async remove(_stopTimeoutMs: number, removeFiles: () => void): Promise<void> {
    // This fails if the unit's file has gone, which must not keep the rest from being removed.
    await attempt("systemctl", ["--user", "disable", UNIT]);
    if ((await this.state()).active) await this.stop();
    removeFiles();
    await systemctl("daemon-reload");
  }

  async limitation(): Promise<string | undefined> {
    const { output } = await attempt("loginctl", ["show-user", String(process.getuid?.()), "--property=Linger"]);
    if (output.trim() === "Linger=yes") return undefined;
    return "the service stops when you log out. To run it from boot, logged in or not: loginctl enable-linger";
  }
}

function systemctl(...args: string[]): Promise<void> {
  return run("systemctl", ["--user", ...args]);
}
