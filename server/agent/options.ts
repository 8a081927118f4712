/** What a program that embeds Pier can give to pi. */

import type {
  InlineExtension,
  McpServerConfig,
  ModelRuntime,
  SettingsManager,
  ToolDefinition,
} from "@earendil-works/pi-coding-agent";

export type { ExtensionAPI, McpServerConfig, ToolDefinition } from "@earendil-works/pi-coding-agent";

/** All that a chat conversation's agent has. Strangers write there, so it gets nothing of the user's own pi. */
export interface ChatProfile extends Pick<PiOptions, "customTools" | "systemPrompt" | "extensions"> {
  tools: readonly string[];
  mcpServers?: Record<string, McpServerConfig>;
}

export interface PiOptions {
  /** From pi's `defineTool`. Every session has them. */
  customTools?: readonly ToolDefinition[] | undefined;
  /** The names of the only other tools that sessions have. Default: pi's choice. */
  tools?: readonly string[] | undefined;
  /** Replaces pi's own. */
  systemPrompt?: string | undefined;
  appendSystemPrompt?: string | undefined;
  /** Paths, or factories. A factory is called for each session, and also to list models. */
  extensions?: readonly (string | InlineExtension)[] | undefined;
  /** The paths of skills, or of directories of them. */
  skills?: readonly string[] | undefined;
  /** Given to the model as AGENTS.md is. */
  contextFiles?: readonly { path: string; content: string }[] | undefined;
  /** Laid over the user's settings.json. */
  settings?: NonNullable<Parameters<typeof SettingsManager.inMemory>[0]> | undefined;
  /** Default: one with the user's logins and models.json. */
  modelRuntime?: ModelRuntime | undefined;
  /** False leaves out the extensions, skills, prompt templates, context files and settings that pi would find. */
  discover?: boolean | undefined;
}
