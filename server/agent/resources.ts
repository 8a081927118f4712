/** Says what pi is to load for a session. */

import {
  type CreateAgentSessionServicesOptions,
  createCodemodeExtension,
  createMcpExtension,
  createToolSearchExtension,
  type InlineExtension,
} from "@earendil-works/pi-coding-agent";
import type { ChatProfile, PiOptions } from "./options.ts";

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

/** @param own Pier's extensions, which go last. */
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
    additionalSkillPaths: [...skills],
    appendSystemPromptOverride: (found) => found.concat(appendSystemPrompt ?? []),
    agentsFilesOverride: ({ agentsFiles }) => ({ agentsFiles: [...agentsFiles, ...contextFiles] }),
  };
}

/** As pi's command loads them, so that its settings turn them off and another extension can take their place. */
export function builtIns(): InlineExtension[] {
  const factories = {
    codemode: createCodemodeExtension(),
    "tool-search": createToolSearchExtension(),
    mcp: createMcpExtension(),
  };
  return Object.entries(factories).map(([name, factory]) => ({ name, factory, builtin: true, replaceable: true }));
}

export function optionsForChat({ mcpServers = {}, extensions = [], tools, ...profile }: ChatProfile): PiOptions {
  const servers = Object.entries(mcpServers);
  const connect: InlineExtension = (pi) => {
    for (const [name, config] of servers) pi.registerMcpServer(name, { exposure: "direct", ...config });
  };
  // With no configuration of its own, so that the user's servers stay out.
  const mcp = createMcpExtension({ loadConfig: () => ({ servers: [], errors: [] }) });
  return {
    ...profile,
    discover: false,
    tools: [...tools, ...(servers.length > 0 ? ["mcp__*"] : [])],
    extensions: [...extensions, ...(servers.length > 0 ? [mcp, connect] : [])],
  };
}

/** pi's allow-list would also shut out the custom tools. A list of changes to its default, such as "+ls", would not. */
export function toolsFor({ tools, customTools = [] }: PiOptions): string[] | undefined {
  const onlyChanges = tools?.length && tools.every((name) => /^[+-]/.test(name));
  return tools && [...tools, ...(onlyChanges ? [] : customTools.map(({ name }) => name))];
}
