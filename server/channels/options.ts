/** Checks plugins and the channels' options, and names the field that is wrong. */

import Type, { type Static, type TSchema } from "typebox";
import { messageOf } from "../../protocol/errors.ts";
import { STRICT } from "../../protocol/scalars.ts";
import { misconfigured } from "../common/errors.ts";
import { checked } from "../common/validate.ts";
import { CHANNEL_PLUGIN_API_VERSION, type ChannelOptions, type ChannelPlugin, FEATURES } from "./plugin.ts";

const Name = Type.String({ minLength: 1, maxLength: 200, pattern: "\\S" });
const Names = Type.Optional(Type.Array(Name));
const Method = Type.Refine(
  Type.Unknown(),
  (value) => typeof value === "function",
  () => "must be a function",
);

const Versions = Type.Object(Object.fromEntries(FEATURES.map((name) => [name, Type.Optional(Type.Enum([1]))])), STRICT);
export const FeatureVersions = Type.Object({ receive: Type.Optional(Versions), send: Type.Optional(Versions) }, STRICT);
export const PluginId = Type.String({ pattern: "^[\\w.-]{1,64}$" });

const Plugin = Type.Object({
  apiVersion: Type.Enum([CHANNEL_PLUGIN_API_VERSION]),
  id: PluginId,
  features: Type.Optional(FeatureVersions),
  start: Method,
  send: Method,
  stop: Method,
});

/** The options that can also be given in the `--channels` file. */
export const SETTINGS = {
  bot: Type.Object({ id: Name, displayName: Name, wakeWords: Names }, STRICT),
  operatorIds: Names,
  defaultGroupActivation: Type.Optional(Type.Enum(["mention", "always", "off"])),
  tools: Type.Optional(Type.Array(Type.String({ pattern: "^\\w+$" }))),
  instructions: Type.Optional(Type.String()),
  model: Type.Optional(Name),
  cwd: Type.Optional(Type.String()),
  spendingCap: Type.Optional(Type.Number({ minimum: 0 })),
  delivery: Type.Optional(
    Type.Object(
      {
        attempts: Type.Optional(Type.Integer({ minimum: 1 })),
        firstDelay: Type.Optional(Type.Union([Type.String(), Type.Number()])),
      },
      STRICT,
    ),
  ),
};

const McpServer = Type.Refine(
  Type.Object({}),
  (server) => "command" in server || "url" in server,
  () => "must have a command or a url",
);
export const McpServers = Type.Optional(Type.Record(Type.String(), McpServer));
const Provider = Type.Refine(
  Type.Object({ tools: Type.Optional(Method), mcpServers: McpServers }),
  ({ tools, mcpServers }) => Boolean(tools ?? mcpServers),
  () => "must have tools or mcpServers",
);
const Options = Type.Object(
  { ...SETTINGS, plugins: Type.Array(Plugin), toolProviders: Type.Optional(Type.Array(Provider)) },
  STRICT,
);

/** Checks a plugin, and keeps the type of its capabilities. */
export function defineChannelPlugin<Plugin extends ChannelPlugin>(plugin: Plugin): Plugin {
  configured(Plugin, plugin, "channel plugin");
  return plugin;
}

export function checkOptions(options: ChannelOptions): void {
  configured(Options, options, "channels");
  const ids = options.plugins.map(({ id }) => id);
  const repeated = ids.find((id, index) => ids.indexOf(id) !== index);
  if (repeated) throw misconfigured(`Bad channels: two plugins have the id ${repeated}.`);
}

export function configured<Schema extends TSchema>(schema: Schema, value: unknown, what: string): Static<Schema> {
  try {
    return checked(schema, value, what);
  } catch (error) {
    throw misconfigured(messageOf(error));
  }
}
