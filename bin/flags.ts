/** Flags that can also be given as PIER_* variables. */

import { InvalidArgumentError, Option } from "commander";

/** A flag whose variable is PIER_ and its long name in capitals. A blank variable counts as unset. */
export function flag(usage: string, description: string): Option {
  const option = new Option(usage, description);
  const variable = `PIER_${option.name().toUpperCase().replaceAll("-", "_")}`;
  const value = process.env[variable]?.trim();
  if (value) process.env[variable] = value;
  else delete process.env[variable];
  return option.env(variable);
}

/** A flag that may be repeated. Its variable holds a list, split at `separator`. */
export function listFlag(usage: string, description: string, separator: RegExp | string): Option {
  const option = flag(usage, description);
  return option.argParser((value: string, earlier: string[] = []) => {
    const fromVariable = value === process.env[option.envVar ?? ""];
    const values = fromVariable ? value.split(separator).map((part) => part.trim()) : [value];
    return [...earlier, ...values.filter(Boolean)];
  });
}

/** An on-off flag. Commander would take any value of its variable, even "false", as on. */
export function switchFlag(usage: string, description: string): Option {
  const option = flag(usage, description);
  const variable = option.envVar ?? "";
  if (/^(0|false|no|off)$/i.test(process.env[variable] ?? "")) delete process.env[variable];
  return option;
}

export function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError("Give a number from 0 to 65535.");
  return Number(text);
}

export function oneOf<Choice extends string>(choices: readonly Choice[]): (text: string) => Choice {
  return (text) => {
    const choice = choices.find((candidate) => candidate === text.toLowerCase());
    if (!choice) throw new InvalidArgumentError(`Give one of: ${choices.join(", ")}.`);
    return choice;
  };
}
