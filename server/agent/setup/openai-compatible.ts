/** A provider for any endpoint that speaks OpenAI's chat completions. */

import { createProvider, type ModelAuth, type Provider } from "@earendil-works/pi-ai";
import { openAICompletionsApi } from "@earendil-works/pi-ai/api/openai-completions.lazy";
import type { ModelEndpoint } from "./options.ts";

export const COMPATIBLE = "openai-compatible";

/** A native provider, because `registerProvider` would expand `$` in the key, and run a key that starts with `!`. */
export function compatibleProvider(endpoint: ModelEndpoint): Provider {
  return createProvider({
    id: COMPATIBLE,
    auth: { apiKey: { name: "OPENAI_COMPATIBLE_API_KEY", resolve: async () => ({ auth: authFor(endpoint) }) } },
    api: openAICompletionsApi(),
    models: [
      {
        provider: COMPATIBLE,
        api: "openai-completions",
        baseUrl: endpoint.baseUrl,
        id: endpoint.model,
        name: endpoint.model,
        // pi's own defaults for a model in models.json, except that images are let through.
        reasoning: false,
        input: ["text", "image"],
        cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
        contextWindow: 128_000,
        maxTokens: 16_384,
      },
    ],
  });
}

function authFor({ apiKey, authHeader }: ModelEndpoint): ModelAuth {
  if (apiKey && authHeader === "authorization") return { apiKey };
  // pi requires a key, so it gets a placeholder. The null header keeps the placeholder from being sent.
  return { apiKey: "unused", headers: { Authorization: null, "api-key": apiKey ?? null } };
}
