/** The user's pi settings, as one session sees them. */

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir, ProjectTrustStore, SettingsManager } from "@earendil-works/pi-coding-agent";
import { messageOf, type PierError } from "../../protocol/errors.ts";
import { misconfigured } from "../options.ts";

type Storage = Parameters<typeof SettingsManager.fromStorage>[0];

/**
 * Reads the user's files and never writes them, so that a change in one session reaches neither another session nor
 * the user's own pi. The project's `.pi/` counts only if it is trusted; left to itself, the SDK would run it unasked.
 *
 * @param trusted Overrides what the user has decided in pi.
 */
export function loadSettings(cwd: string, trusted: boolean | undefined): SettingsManager {
  const settings = SettingsManager.fromStorage(privateCopy(cwd), { projectTrusted: false });
  const decision = trusted ?? savedDecision(cwd);
  settings.setProjectTrusted(decision ?? settings.getDefaultProjectTrust() === "always");
  return settings;
}

function savedDecision(cwd: string): boolean | null {
  try {
    return new ProjectTrustStore(getAgentDir()).get(cwd);
  } catch (error) {
    throw brokenSetUp("trust.json", error);
  }
}

export function brokenSetUp(file: string, cause: unknown): PierError {
  return misconfigured(
    `pi cannot read ${join(getAgentDir(), file)} on the server. Mend it: ${messageOf(cause)}`,
    cause,
  );
}

function privateCopy(cwd: string): Storage {
  const paths = { global: join(getAgentDir(), "settings.json"), project: join(cwd, CONFIG_DIR_NAME, "settings.json") };
  const changed = new Map<string, string>();
  return {
    withLock(scope, update): void {
      const path = paths[scope];
      const next = update(changed.get(scope) ?? (existsSync(path) ? readFileSync(path, "utf8") : undefined));
      if (next !== undefined) changed.set(scope, next);
    },
  };
}
