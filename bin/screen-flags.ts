/** pi's flags that affect only its screen. Programs that start pi pass them, so Pier accepts and ignores them. */

import { type Command, Option } from "commander";
import { oneOf } from "./flags.ts";

export function acceptScreenFlags(command: Command): void {
  const options = [
    new Option("--no-themes"),
    new Option("--theme <path>"),
    new Option("--use-theme <name>"),
    new Option("--tui-mode <mode>").argParser(oneOf(["regular", "fullscreen"])),
    new Option("--verbose"),
  ];
  for (const option of options) command.addOption(option.hideHelp());
}
