/**
 * Gives each session its own copy of every extension's module.
 *
 * pi keeps loaded modules for the whole process. Sessions in one directory would share their top-level variables, and
 * an extension that was edited would never be read again.
 */

import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { DefaultResourceLoader, getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";
import pLimit from "p-limit";
import { NO_RESOURCES } from "./resources.ts";

/** An extension that hangs while it loads must not keep every other session from starting. */
const LONGEST_TURN_MS = 10_000;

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

/** pi does not export the function that clears its cache, but calls it whenever a loader is reloaded. */
async function forgetModules(): Promise<void> {
  if (!emptyLoader) {
    const nowhere = join(getAgentDir(), "pier-no-resources");
    const settingsManager = SettingsManager.inMemory({}, { projectTrusted: false });
    emptyLoader = new DefaultResourceLoader({ cwd: nowhere, agentDir: nowhere, settingsManager, ...NO_RESOURCES });
    await emptyLoader.reload();
  }
  await emptyLoader.reload();
}
