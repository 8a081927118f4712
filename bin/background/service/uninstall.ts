/** `pier service uninstall`. */

import { existsSync, rmSync } from "node:fs";
import { stopTimeoutMs } from "../running.ts";
import { requireManager } from "./managers.ts";
import { readInstalled, recordFile, refuseForeignFile } from "./record.ts";

/** For a service whose record has been lost. */
const LONG_GRACE_MS = 60_000;

export async function uninstallService(): Promise<void> {
  const manager = requireManager();
  const installed = readInstalled();
  if (!installed && !existsSync(manager.file)) {
    process.stdout.write("The service is not installed.\n");
    return;
  }
  refuseForeignFile(manager.file);

  await manager.remove(installed?.stopTimeoutMs ?? stopTimeoutMs(LONG_GRACE_MS), () => {
    for (const file of [manager.file, ...(installed?.files ?? []), recordFile()]) rmSync(file, { force: true });
  });
  const kept = installed ? ` The data in ${installed.dataDir} is kept.` : "";
  process.stdout.write(`The service is stopped and removed.${kept}\n`);
}
