/** What can follow a slash in one session: its extensions' commands, its prompt templates and its skills. */

import type { AgentSession, SlashCommandInfo } from "@earendil-works/pi-coding-agent";
import type { SlashCommand } from "../../../protocol/finding.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { firstBytes } from "../../../protocol/text.ts";

export function commandsOf({ extensionRunner, promptTemplates, resourceLoader }: AgentSession): SlashCommandInfo[] {
  return [
    ...extensionRunner.getRegisteredCommands().map((one) => command("extension", one.invocationName, one)),
    ...promptTemplates.map((one) => command("prompt", one.name, one)),
    ...resourceLoader.getSkills().skills.map((one) => command("skill", `skill:${one.name}`, one)),
  ];
}

export function slashCommands(session: AgentSession): SlashCommand[] {
  return commandsOf(session).map(({ name, description, source }) => {
    return { name, description: firstBytes(String(description ?? ""), LIMITS.previewBytes), source };
  });
}

function command(
  source: SlashCommand["source"],
  name: string,
  { description, sourceInfo }: Pick<SlashCommandInfo, "description" | "sourceInfo">,
): SlashCommandInfo {
  return { name, description, source, sourceInfo };
}
