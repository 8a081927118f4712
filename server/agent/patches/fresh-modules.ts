/**
 * Gives each session its own copy of every extension's module.
 *
 * pi caches loaded modules for the whole process. Without this patch, sessions in one directory would share an
 * extension's top-level variables, and an extension that was edited would never be read again.
 */

import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { DefaultResourceLoader, getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";
import pLimit from "p-limit";

/** An extension that hangs while it loads must not keep every other session from starting. */
const LONGEST_TURN_MS = 10_000;

const NOTHING = { noExtensions: true, noSkills: true, noPromptTemplates: true, noThemes: true, noContextFiles: true };

const turns = pLimit(1);
let emptyLoader: DefaultResourceLoader | undefined;

export function withFreshModules<Value>(load: () => Promise<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    void turns(() => {
      const loading = forgetModules().then(load).then(resolve, reject);
      return Promise.race([loading, delay(LONGEST_TURN_MS, undefined, { ref: false })]);
    });
  });
}

/** pi does not export the function that clears its cache, but calls that function whenever a loader is reloaded. */
async function forgetModules(): Promise<void> {
  if (!emptyLoader) {
    const nowhere = join(getAgentDir(), "pier-no-resources");
    const settingsManager = SettingsManager.inMemory({}, { projectTrusted: false });
    emptyLoader = new DefaultResourceLoader({ cwd: nowhere, agentDir: nowhere, settingsManager, ...NOTHING });
    await emptyLoader.reload();
  }
  await emptyLoader.reload();
}
