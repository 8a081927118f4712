/** Finds out which extensions pi would load, without loading or installing any. */

import { DefaultPackageManager, getAgentDir, type SettingsManager } from "@earendil-works/pi-coding-agent";
import { builtInExtensions } from "../patches/command-modules.ts";
import type { PiOptions } from "./options.ts";
import { isOwnExtension } from "./own-extension.ts";

export interface ExtensionPaths {
  /** Those of pi's own extensions that the settings leave on, as `builtin:NAME`. */
  builtIn: string[];
  /** The files of the user's extensions, and the name of each package that pi has yet to install. */
  user: string[];
}

export async function extensionPaths(
  cwd: string,
  settingsManager: SettingsManager,
  pi: PiOptions,
): Promise<ExtensionPaths> {
  const given = pi.extensions?.filter((extension) => typeof extension === "string") ?? [];
  if (pi.discover === false) return { builtIn: [], user: given };

  const builtinExtensions = builtInExtensions.map(({ name }) => name);
  const packages = new DefaultPackageManager({ cwd, agentDir: getAgentDir(), settingsManager, builtinExtensions });
  const missing: string[] = [];
  const { extensions } = await packages.resolve(async (source) => {
    missing.push(source);
    return "skip";
  });
  const pathsOf = (builtIn: boolean): string[] =>
    extensions
      .filter(({ enabled, metadata }) => enabled && (metadata.source === "builtin") === builtIn)
      .map(({ path }) => path);
  return {
    builtIn: pathsOf(true),
    user: [...given, ...pathsOf(false), ...missing].filter((path) => !isOwnExtension(path)),
  };
}
