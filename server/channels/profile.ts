/** Sets up a conversation's agent: its tools, and a system prompt that follows its rules and memory. */

import { messageOf } from "../../protocol/errors.ts";
import type { ChatProfile, ExtensionAPI } from "../agent/options.ts";
import { misconfigured } from "../options.ts";
import type { Chat } from "../store/store.ts";
import type { Desk } from "./desk.ts";
import { checkParts } from "./incoming.ts";
import { listOf } from "./notes.ts";
import type { ChannelOptions } from "./plugin.ts";
import { CHAT_TOOLS, chatTools } from "./tools.ts";
import { describe, systemPrompt } from "./wording.ts";

const FACTS_IN_PROMPT = 20;

export async function profileOf(options: ChannelOptions, desk: Desk, opening: Chat): Promise<ChatProfile> {
  const { toolProviders = [], tools = [] } = options;
  const where = { plugin: opening.plugin, conversation: opening.conversation, session: desk.session };
  const provided = (await Promise.all(toolProviders.map((provider) => provider.tools?.(where) ?? []))).flat();
  const taken = provided.find(({ name }) => Object.hasOwn(CHAT_TOOLS, name));
  if (taken) throw misconfigured(`A tool provider gives a tool named ${taken.name}, which is one of Pier's own.`);

  const promptFor = async (chat: Chat): Promise<string> => {
    const [rules, facts] = await Promise.all([
      desk.notes("rule", chat).visible(),
      desk.notes("memory", chat).visible(),
    ]);
    return systemPrompt(options, chat, listOf(rules), listOf(facts.slice(0, FACTS_IN_PROMPT)));
  };
  const extension = (pi: ExtensionAPI): void => {
    pi.on("before_agent_start", async () => ({ systemPrompt: await promptFor(await desk.chatAtStartOfRun()) }));
    pi.on("tool_result", async ({ toolName, content, details, isError }) => {
      const { parts = [], ...rest } = (details ?? {}) as { parts?: unknown };
      const images = content.flatMap((block) =>
        block.type === "image" ? { ...block, data: Buffer.from(block.data, "base64") } : [],
      );
      const found =
        Object.hasOwn(CHAT_TOOLS, toolName) || isError || !Array.isArray(parts) ? [] : [...images, ...parts];
      if (found.length === 0) return undefined;
      return { content: [...content, { type: "text", text: await keep(desk, found) }], details: rest };
    });
  };
  return {
    tools,
    customTools: [...chatTools(desk), ...provided],
    mcpServers: Object.assign({}, ...toolProviders.map(({ mcpServers }) => mcpServers)),
    // For a turn that is resumed, which pi does not count as a start.
    systemPrompt: await promptFor(opening),
    extensions: [extension],
  };
}

/** Stores a tool's media, and tells the model how to name it. */
async function keep(desk: Desk, found: unknown[]): Promise<string> {
  try {
    const parts = checkParts(found);
    return (await desk.edit((draft) => parts.map((part) => draft.attach(part)))).map(describe).join("\n");
  } catch (error) {
    return `Its media cannot be sent to the chat. ${messageOf(error)}`;
  }
}
