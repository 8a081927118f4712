/** Reads the file that `--channels` names. */

import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import Type from "typebox";
import { expandPath } from "../../local/paths.ts";
import { messageOf } from "../../protocol/errors.ts";
import { STRICT } from "../../protocol/scalars.ts";
import { misconfigured } from "../common/errors.ts";
import { takeSecret } from "../common/secrets.ts";
import { configured, FeatureVersions, McpServers, PluginId, SETTINGS } from "./options.ts";
import type { ChannelOptions, DeclaredFeatures, ToolProvider } from "./plugin.ts";
import { webhookChannel } from "./webhook.ts";

const Webhook = Type.Object(
  {
    id: PluginId,
    url: Type.String(),
    secret: Type.Optional(Type.String()),
    secretVariable: Type.Optional(Type.String()),
    features: Type.Optional(FeatureVersions),
  },
  STRICT,
);
const ChannelsFile = Type.Object(
  { ...SETTINGS, mcpServers: McpServers, webhooks: Type.Array(Webhook, { minItems: 1 }) },
  STRICT,
);

export function readChannelsFile(name: string): ChannelOptions {
  const path = expandPath(name);
  const { webhooks, mcpServers, cwd, ...settings } = configured(ChannelsFile, readJson(path), path);
  const plugins = webhooks.map(({ id, url, secret, secretVariable, features }, index) => {
    const found = secretVariable === undefined ? secret : takeSecret(secretVariable);
    const lack =
      secretVariable === undefined
        ? "needs a secret or a secretVariable"
        : `names ${secretVariable} as its secretVariable, which is not set`;
    if (found === undefined) throw misconfigured(`Bad ${path}: webhooks.${index} ${lack}.`);
    return webhookChannel({ id, url, secret: found, features: features as DeclaredFeatures | undefined });
  });
  const toolProviders = mcpServers ? [{ mcpServers } as ToolProvider] : [];
  return { ...settings, cwd: cwd && expandPath(cwd, dirname(path)), plugins, toolProviders };
}

function readJson(path: string): unknown {
  try {
    return JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)));
  } catch (error) {
    // The parser's message quotes the file, which holds secrets.
    const reason = messageOf(error).replace(/, (\.\.\.)?".*$/s, "");
    throw misconfigured(`Cannot read ${path} as JSON in UTF-8: ${reason}`);
  }
}
