/** The user's pi settings, as one session sees them. */

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import {
  CONFIG_DIR_NAME,
  getAgentDir,
  hasTrustRequiringProjectResources,
  ProjectTrustStore,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { messageOf, type PierError } from "../../../protocol/errors.ts";
import type { Trust } from "../../../protocol/snapshot.ts";
import { misconfigured } from "../../common/errors.ts";
import type { PiOptions } from "./options.ts";

type Storage = Parameters<typeof SettingsManager.fromStorage>[0];

/**
 * Reads the user's files and never writes them, so that a change in one session reaches neither another session nor the
 * user's own pi. The project's `.pi/` is loaded only if it is trusted. By default, pi's SDK would run its code without
 * asking.
 *
 * @param trusted Overrides what the user has decided in pi.
 */
export function loadSettings(cwd: string, trusted: boolean | undefined, options: PiOptions = {}): SettingsManager {
  if (options.discover === false) return SettingsManager.inMemory(options.settings, { projectTrusted: false });
  const storage = privateCopy(cwd);
  const settings = SettingsManager.fromStorage(storage, { projectTrusted: false });
  if (options.settings) {
    // Write the overrides into the private copy, since pi drops overrides whenever it reads its settings again.
    settings.applyOverrides(options.settings);
    storage.withLock("global", () => JSON.stringify(settings.getSettings()));
    return withTrust(SettingsManager.fromStorage(storage, { projectTrusted: false }), cwd, trusted);
  }
  return withTrust(settings, cwd, trusted);
}

function withTrust(settings: SettingsManager, cwd: string, trusted: boolean | undefined): SettingsManager {
  settings.setProjectTrusted(decide(cwd, trusted, settings) === "trusted");
  return settings;
}

export function trustOf(cwd: string, trusted: boolean | undefined): Trust | null {
  try {
    return hasTrustRequiringProjectResources(cwd) ? decide(cwd, trusted, loadSettings(cwd, false)) : null;
  } catch {
    // One of pi's files is damaged. Loading the agent reports which one, and until then the session stays readable.
    return "undecided";
  }
}

export function rememberTrust(cwd: string, trusted: boolean): void {
  try {
    new ProjectTrustStore(getAgentDir()).set(cwd, trusted);
  } catch (error) {
    throw brokenSetUp("trust.json", error);
  }
}

function decide(cwd: string, trusted: boolean | undefined, settings: SettingsManager): Trust {
  const decision = trusted ?? savedDecision(cwd);
  if (decision !== null) return decision ? "trusted" : "untrusted";
  return ({ always: "trusted", never: "untrusted", ask: "undecided" } as const)[settings.getDefaultProjectTrust()];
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
