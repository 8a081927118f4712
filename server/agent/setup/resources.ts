/** Says what pi is to load for a session. */

import {
  type CreateAgentSessionServicesOptions,
  createMcpExtension,
  type InlineExtension,
} from "@earendil-works/pi-coding-agent";
import type { ChatProfile, PiOptions } from "./options.ts";
import { isOwnExtension } from "./own-extension.ts";

export type Resources = NonNullable<CreateAgentSessionServicesOptions["resourceLoaderOptions"]>;

export const NO_RESOURCES = {
  noExtensions: true,
  noSkills: true,
  noPromptTemplates: true,
  noThemes: true,
  noContextFiles: true,
  systemPrompt: "",
  appendSystemPrompt: [],
} satisfies Resources;

/** @param own Pier's own extensions, which are loaded last. */
export function resourcesFor(options: PiOptions, own: InlineExtension[]): Resources {
  const {
    extensions = [],
    skills = [],
    contextFiles = [],
    systemPrompt,
    appendSystemPrompt,
    discover = true,
  } = options;
  return {
    ...(!discover && NO_RESOURCES),
    ...(systemPrompt !== undefined && { systemPromptOverride: () => systemPrompt }),
    additionalExtensionPaths: extensions.filter((extension) => typeof extension === "string"),
    extensionFactories: [...extensions.filter((extension) => typeof extension !== "string"), ...own],
    extensionsOverride: (found) => ({
      ...found,
      extensions: found.extensions.filter(({ path }) => !isOwnExtension(path)),
    }),
    additionalSkillPaths: [...skills],
    appendSystemPromptOverride: (found) => found.concat(appendSystemPrompt ?? []),
    agentsFilesOverride: ({ agentsFiles }) => ({ agentsFiles: [...agentsFiles, ...contextFiles] }),
  };
}

export function optionsForChat({ mcpServers = {}, extensions = [], tools, ...profile }: ChatProfile): PiOptions {
  const servers = Object.entries(mcpServers);
  const connect: InlineExtension = (pi) => {
    for (const [name, config] of servers) pi.registerMcpServer(name, { exposure: "direct", ...config });
  };
  // The MCP extension gets an empty configuration, so that the user's own MCP servers are not loaded.
  const mcp = createMcpExtension({ loadConfig: () => ({ servers: [], errors: [] }) });
  return {
    ...profile,
    discover: false,
    tools: [...tools, ...(servers.length > 0 ? ["mcp__*"] : [])],
    extensions: [...extensions, ...(servers.length > 0 ? [mcp, connect] : [])],
  };
}

/**
 * An allow-list would also shut out the custom tools, so their names are added. A list of changes to pi's default, such
 * as "+ls", does not shut them out.
 */
export function toolsFor({ tools, customTools = [] }: PiOptions): string[] | undefined {
  const onlyChanges = tools?.length && tools.every((name) => /^[+-]/.test(name));
  return tools && [...tools, ...(onlyChanges ? [] : customTools.map(({ name }) => name))];
}
