/** Turns the flags that were given to this command into a `pier serve` command that works from any directory. */

import type { Command, Option } from "commander";
import { dataDirOf } from "../../client/cli/locate.ts";
import { inPackage } from "../../local/package.ts";
import { expandPath } from "../../local/paths.ts";

/** The command itself, and not the launcher in `scripts/`, so that signals and exit statuses need no passing on. */
export const SCRIPT = inPackage("dist/bundle/pier.js");

/** These flags are for the command that starts the server, and not for the server. */
const NOT_FOR_THE_SERVER = ["detach", "env"];

export interface Invocation {
  dataDir: string;
  /** The arguments of `pier`, starting with `serve`. */
  args: string[];
  /** Settings that can hold a password. They go in the environment, since any user can read a process's arguments. */
  secrets: Record<string, string>;
}

export function invocationOf(command: Command): Invocation {
  const dataDir = dataDirOf(command.optsWithGlobals());
  const invocation: Invocation = { dataDir, args: ["serve", "--data-dir", dataDir], secrets: {} };

  for (const option of command.options) {
    const value: unknown = command.getOptionValue(option.attributeName());
    if (value === undefined || NOT_FOR_THE_SERVER.includes(option.name())) continue;

    const flag = `--${option.name()}`;
    const texts = [value].flat().map((one) => asText(option, one));
    if (option.isBoolean()) invocation.args.push(flag);
    else if (option.envVar && canHoldPassword(option)) invocation.secrets[option.envVar] = texts.join(",");
    else invocation.args.push(...texts.flatMap((text) => [flag, text]));
  }
  return invocation;
}

function asText(option: Option, value: unknown): string {
  if (typeof value === "boolean") return value ? "on" : "off";
  const isPath = /<(dir|file)>/.test(option.flags);
  // A blank path means that the setting is off, and would otherwise become the current directory.
  return isPath && value !== "" ? expandPath(String(value)) : String(value);
}

function canHoldPassword(option: Option): boolean {
  return option.flags.includes("<url>") && option.name() !== "public-url";
}
