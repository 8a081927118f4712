/** Chooses the service manager of this system. */

import { Launchd } from "./launchd.ts";
import type { Manager } from "./manager.ts";
import { Systemd } from "./systemd.ts";

export function findManager(): Manager | undefined {
  if (process.platform === "linux") return new Systemd();
  if (process.platform === "darwin") return new Launchd();
  return undefined;
}

export function requireManager(): Manager {
  const manager = findManager();
  if (manager) return manager;
  const advice = 'Have this system\'s own service manager run "pier serve".';
  throw new Error(
    `"pier service" needs systemd on Linux or launchd on macOS, and this is ${process.platform}. ${advice}`,
  );
}
