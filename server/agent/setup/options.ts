/** What a program that embeds Pier can give to pi. */

import type {
  InlineExtension,
  McpServerConfig,
  ModelRuntime,
  SettingsManager,
  ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import type { Log } from "../../common/log.ts";
import type { ModelRelay } from "../../common/port/model-relay.ts";

export type { ExtensionAPI, McpServerConfig, ToolDefinition } from "@earendil-works/pi-coding-agent";

/**
 * Everything that a chat conversation's agent is given. Strangers can write to the agent, so it gets nothing from the
 * user's own pi set-up.
 */
export interface ChatProfile extends Pick<PiOptions, "customTools" | "systemPrompt" | "extensions"> {
  tools: readonly string[];
  mcpServers?: Record<string, McpServerConfig>;
}

/** The `ModelRuntime` of another version of pi. TypeScript takes that for another class, since it has private members. */
type OtherModelRuntime = Record<keyof Pick<ModelRuntime, "getAvailable" | "refresh" | "streamSimple">, unknown>;

export interface PiOptions {
  /** Tools made with pi's `defineTool`. Every session has them. */
  customTools?: readonly ToolDefinition[] | undefined;
  /** The names of the only tools that sessions have besides `customTools`. Default: pi's choice. */
  tools?: readonly string[] | undefined;
  /** Replaces pi's own system prompt. */
  systemPrompt?: string | undefined;
  appendSystemPrompt?: string | undefined;
  /** Paths, or factories. A factory is called for each session, and also to list models. */
  extensions?: readonly (string | InlineExtension)[] | undefined;
  /** The paths of skills, or of directories of them. */
  skills?: readonly string[] | undefined;
  /** Given to the model in the same way as AGENTS.md. */
  contextFiles?: readonly { path: string; content: string }[] | undefined;
  /** Overrides for the user's settings.json. */
  settings?: NonNullable<Parameters<typeof SettingsManager.inMemory>[0]> | undefined;
  /** Default: a runtime with the user's logins and models.json. */
  modelRuntime?: ModelRuntime | OtherModelRuntime | undefined;
  /** False leaves out the extensions, skills, prompt templates, context files and settings that pi would find. */
  discover?: boolean | undefined;
}

/** The OpenAI-compatible endpoint that the environment names. */
export interface ModelEndpoint {
  baseUrl: string;
  model: string;
  apiKey: string | undefined;
  authHeader: "authorization" | "api-key";
}

/** What an agent can ask of a worker that it has to itself. */
export interface OwnWorker {
  workingCopyOf(session: string): string;
  /** Whether a process that was started after the agent's start-up is still running. */
  hasWork(): boolean;
  /** Call it before the extensions shut down. What it returns names the programs that unloading ends. */
  watchEnding(): () => string[];
}

export interface AgentOptions {
  endpoint: ModelEndpoint | undefined;
  pi: PiOptions;
  /** Trust every project's `.pi/`. */
  approve: boolean;
  log: Log;
  /** Pier's data directory. Its files are never shown to viewers, even when it is inside a session's directory. */
  dataDir: string | undefined;
  /** Returns undefined on a server with no channels. A chat conversation that is opened there gets no tools at all. */
  profileFor?(session: string): Promise<ChatProfile> | undefined;
  /** Set in a process that unrelated sessions share. The user's extensions are then never loaded. */
  withoutUserExtensions?: boolean;
  /** If given, every model is called through this, and the agent reads no credentials. */
  relay?: ModelRelay;
  /** Set in a sandbox, where each agent calls its models through its port. */
  sandboxed?: boolean | undefined;
  ownWorker?: OwnWorker;
  /** Hears, after each load of the user's extensions, whether they have any effect on the list of models. */
  onExtensionsLoaded?(affectModels: boolean): void;
}
