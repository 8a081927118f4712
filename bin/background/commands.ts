/** The commands that keep a server running: `serve --detach`, `stop` and `service`. Each loads its code when it runs. */

import type { Command } from "commander";
import { commandIndex } from "../flags.ts";

const SERVICE_HELP = `
Examples:
  pier service install --workspace ~/code --resume-within 10m
  pier service install --env ANTHROPIC_API_KEY`;

/** Call this once `serve` has all its flags, since `service install` takes the same ones. */
export function addBackgroundCommands(program: Command, serve: Command): void {
  program
    .command("stop")
    .description("stop this machine's server, and wait until it has ended")
    .action(async () => (await import("./stop.ts")).stop(program.opts()));

  const service = program.command("service").description("have systemd or launchd keep the server running");

  const install = service
    .command("install")
    .description("install the service with these flags, or update it, and start it")
    .addHelpText("after", SERVICE_HELP);
  for (const option of serve.options) install.addOption(option);
  install
    .option("--env <name>", "give the service this variable too, with its present value; repeatable", collect)
    .action(async ({ env = [] }: { env?: string[] }) => {
      const { installService } = await import("./service/install.ts");
      await installService(install, env);
    });

  service
    .command("status")
    .description("say whether the service is installed and running; fails unless it is running")
    .action(async () => (await import("./service/status.ts")).printStatus());

  service
    .command("uninstall")
    .description("stop the service and remove it; the sessions are kept")
    .action(async () => (await import("./service/uninstall.ts")).uninstallService());

  serve.option("--detach", "run in the background, and return once the server is ready");
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/**
 * Flags may follow a prompt, so `pier stop the build -p` is a prompt whose first word is also a command's name.
 * Returns the arguments with the hidden command for prompts put before such a word.
 */
export function keepPrompts(args: string[]): string[] {
  const at = commandIndex(args);
  const startsLikeCommand = args[at] === "stop" || args[at] === "service";
  const hasPromptFlag = args.some((arg) => /^(-c?pc?|--print|--mode(=.*)?)$/.test(arg));
  return startsLikeCommand && hasPromptFlag ? args.toSpliced(at, 0, "ask") : args;
}
