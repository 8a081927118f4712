/** Flags that can also be given as PIER_* variables. */

import { InvalidArgumentError, Option } from "commander";
import { warn } from "../client/cli/terminal.ts";

/** A flag that is also read from a variable: PIER_ plus the flag's long name in capitals. Blank counts as unset. */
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

/** An on-off flag. The variable is parsed here, since Commander would take any value, even "false", as on. */
export function switchFlag(usage: string, description: string): Option {
  const option = flag(usage, description);
  const variable = option.envVar ?? "";
  const value = process.env[variable] ?? "off";
  if (/^(1|true|yes|on)$/i.test(value)) return option;

  delete process.env[variable];
  if (!/^(0|false|no|off)$/i.test(value)) warn(`${variable} must be true or false, so ${value} counts as false.`);
  return option;
}

export function between(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

/** Returns "none" as it is, since Commander would turn a null into an empty string. */
export function dollarsOrNone(text: string): number | "none" {
  if (text.toLowerCase() === "none") return "none";
  const amount = /^\$?(\d{1,12}(\.\d*)?|\.\d+)$/.exec(text)?.[1];
  if (amount === undefined) throw new InvalidArgumentError("Give an amount of US dollars, such as 2.50, or none.");
  return Number(amount);
}

export function oneOf<Choice extends string>(choices: readonly Choice[]): (text: string) => Choice {
  return (text) => {
    const choice = choices.find((candidate) => candidate === text.toLowerCase());
    if (!choice) throw new InvalidArgumentError(`Give one of: ${choices.join(", ")}.`);
    return choice;
  };
}

/** Where the command's name is. Only `--data-dir` can come before it. */
export function commandIndex([first]: string[]): number {
  if (first === "--data-dir") return 2;
  return first?.startsWith("--data-dir=") ? 1 : 0;
}

/** Whatever follows `pier pi` is pi's, including the flags that Pier has too. */
export function splitAtPi(args: string[]): { forPier: string[]; forPi: string[] } {
  const at = commandIndex(args);
  if (args[at] !== "pi") return { forPier: args, forPi: [] };
  return { forPier: args.slice(0, at + 1), forPi: args.slice(at + 1) };
}
