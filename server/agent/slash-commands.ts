/** What can follow a slash in one session: its extensions' commands, its prompt templates and its skills. */

import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { SlashCommand } from "../../protocol/finding.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { firstBytes } from "../../protocol/text.ts";

export function slashCommands({ extensionRunner, promptTemplates, resourceLoader }: AgentSession): SlashCommand[] {
  return [
    ...extensionRunner.getRegisteredCommands().map((one) => command("extension", one.invocationName, one.description)),
    ...promptTemplates.map((one) => command("prompt", one.name, one.description)),
    ...resourceLoader.getSkills().skills.map((one) => command("skill", `skill:${one.name}`, one.description)),
  ];
}

function command(source: SlashCommand["source"], name: string, description: string | undefined): SlashCommand {
  return { name, description: firstBytes(String(description ?? ""), LIMITS.previewBytes), source };
}
