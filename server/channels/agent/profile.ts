/** Sets up a conversation's agent: its tools, and a system prompt that follows its rules and memory. */

import { messageOf } from "../../../protocol/errors.ts";
import type { ChatProfile, ExtensionAPI } from "../../agent/setup/options.ts";
import { misconfigured } from "../../common/errors.ts";
import type { Chat } from "../../common/state.ts";
import { checkParts } from "../incoming.ts";
import type { ChannelOptions } from "../plugin.ts";
import { listOf } from "./memory.ts";
import { describe, systemPrompt } from "./prompts.ts";
import type { ToolContext } from "./tool-context.ts";
import { CHAT_TOOLS, chatTools } from "./tools.ts";

const FACTS_IN_PROMPT = 20;

export async function profileOf(options: ChannelOptions, context: ToolContext, opening: Chat): Promise<ChatProfile> {
  const { toolProviders = [], tools = [] } = options;
  const where = { plugin: opening.plugin, conversation: opening.conversation, session: context.session };
  const provided = (await Promise.all(toolProviders.map((provider) => provider.tools?.(where) ?? []))).flat();
  const taken = provided.find(({ name }) => Object.hasOwn(CHAT_TOOLS, name));
  if (taken) throw misconfigured(`A tool provider gives a tool named ${taken.name}, which is one of Pier's own.`);

  const promptFor = async (chat: Chat): Promise<string> => {
    const [rules, facts] = await Promise.all([
      context.notes("rule", chat).visible(),
      context.notes("memory", chat).visible(),
    ]);
    return systemPrompt(options, chat, listOf(rules), listOf(facts.slice(0, FACTS_IN_PROMPT)));
  };
  const extension = (pi: ExtensionAPI): void => {
    pi.on("before_agent_start", async () => ({ systemPrompt: await promptFor(await context.chatAtStartOfRun()) }));
    pi.on("tool_result", async ({ toolName, content, details, isError }) => {
      const { parts = [], ...rest } = (details ?? {}) as { parts?: unknown };
      const images = content.flatMap((block) =>
        block.type === "image" ? { ...block, data: Buffer.from(block.data, "base64") } : [],
      );
      const found =
        Object.hasOwn(CHAT_TOOLS, toolName) || isError || !Array.isArray(parts) ? [] : [...images, ...parts];
      if (found.length === 0) return undefined;
      return { content: [...content, { type: "text", text: await keep(context, found) }], details: rest };
    });
  };
  return {
    tools,
    customTools: [...chatTools(context), ...provided],
    mcpServers: Object.assign({}, ...toolProviders.map(({ mcpServers }) => mcpServers)),
    // Used by a resumed turn, for which pi does not fire `before_agent_start`.
    systemPrompt: await promptFor(opening),
    extensions: [extension],
  };
}

/** Stores a tool's media as attachments, and returns text that gives the model their ids. */
async function keep(context: ToolContext, found: unknown[]): Promise<string> {
  try {
    const parts = checkParts(found);
    return (await context.edit((draft) => parts.map((part) => draft.attach(part)))).map(describe).join("\n");
  } catch (error) {
    return `Its media cannot be sent to the chat. ${messageOf(error)}`;
  }
}
