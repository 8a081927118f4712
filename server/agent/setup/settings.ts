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

/** What decides whether a directory is trusted. */
export interface TrustSource {
  /** Overrides what the user has decided in pi. */
  override: boolean | undefined;
  /** The directory whose saved decision applies. For a worktree, that is its project. */
  project: string;
}

/**
 * Reads the user's files and never writes them, so that a change in one session reaches neither another session nor the
 * user's own pi. The project's `.pi/` is loaded only if it is trusted. By default, pi's SDK would run its code without
 * asking.
 */
export function loadSettings(cwd: string, trust: TrustSource, options: PiOptions = {}): SettingsManager {
  if (options.discover === false) return SettingsManager.inMemory(options.settings, { projectTrusted: false });
  const storage = privateCopy(cwd);
  const settings = SettingsManager.fromStorage(storage, { projectTrusted: false });
  if (options.settings) {
    // Write the overrides into the private copy, since pi drops overrides whenever it reads its settings again.
    settings.applyOverrides(options.settings);
    storage.withLock("global", () => JSON.stringify(settings.getSettings()));
    return withTrust(SettingsManager.fromStorage(storage, { projectTrusted: false }), trust);
  }
  return withTrust(settings, trust);
}

function withTrust(settings: SettingsManager, trust: TrustSource): SettingsManager {
  settings.setProjectTrusted(decide(trust, settings) === "trusted");
  return settings;
}

export function trustOf(cwd: string, trust: TrustSource): Trust | null {
  try {
    if (!hasTrustRequiringProjectResources(cwd)) return null;
    return decide(trust, loadSettings(cwd, { ...trust, override: false }));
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

function decide({ override, project }: TrustSource, settings: SettingsManager): Trust {
  const decision = override ?? savedDecision(project);
  if (decision !== null) return decision ? "trusted" : "untrusted";
  return ({ always: "trusted", never: "untrusted", ask: "undecided" } as const)[settings.getDefaultProjectTrust()];
}

function savedDecision(cwd: string): boolean | null {
  // pi takes a lock even to find that there is no file, and spins while another process has it.
  if (!existsSync(join(getAgentDir(), "trust.json"))) return null;
  try {
    return new ProjectTrustStore(getAgentDir()).get(cwd);
  } catch (error) {
    throw brokenSetUp("trust.json", error);
  }
}

export function brokenSetUp(file: string, cause: unknown): PierError {
  // The cause is not passed on, since the log would show its whole message.
  const reason = withoutQuotedJson(messageOf(cause));
  return misconfigured(`pi cannot read ${join(getAgentDir(), file)} on the server. Mend it: ${reason}`);
}

/** `JSON.parse` quotes the text around a fault, which may be part of a key. */
export function withoutQuotedJson(message: string): string {
  return message.replace(/Unexpected token .* is not valid JSON/s, "It is not valid JSON");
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
