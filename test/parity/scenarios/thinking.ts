/** The choice of a model and of its thinking, on Anthropic's messages, and a model of llama.cpp's. */

import { expect } from "vitest";
import { PIXEL, put } from "../../support/files.ts";
import { toolCall } from "../../support/services/block-model.ts";
import { provider } from "./parts.ts";

/** What pi saves when it has listed a server's models. Under `PI_OFFLINE` it lists none itself. */
function saveLlamaCatalogue({ agentDir, model }) {
  const local = {
    provider: "llama.cpp",
    id: "local",
    name: "local",
    api: "openai-completions",
    baseUrl: model.url,
    reasoning: false,
    input: ["text"],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    contextWindow: 64_000,
    maxTokens: 4096,
  };
  put(agentDir, "models-store.json", { "llama.cpp": { models: [local], checkedAt: 0 } });
}

export const thinking = {
  prepare(world) {
    put(world.cwd, "pixel.png", PIXEL);
    saveLlamaCatalogue(world);
    const ids = ["left-out", "scoped-a", "scoped-b"];
    const models = ids.map((id) => ({ id, reasoning: true, input: ["text", "image"] }));
    return { own: provider(world.anthropic.url, models, "anthropic-messages") };
  },

  env: ({ model }) => ({ LLAMA_BASE_URL: new URL(model.url).origin, LLAMA_API_KEY: "made-up-for-llama" }),

  async converse({ rpc, anthropic, step, use }) {
    anthropic.reply(toolCall("image", "read", { path: "pixel.png" }));
    await step("first");
    await rpc.ask("cycle_model");
    await step("second");
    const cycled = await rpc.ask("cycle_model");
    await use("llama.cpp", "local");
    await step("llama");
    return { cycled };
  },

  settings: {
    enabledModels: {
      value: ["own/*-a", "own/scoped-b:high"],
      observe: ({ first, second, cycled }) => [first.bodies[0].model, second.bodies[0].model, cycled.model.id],
      expected: ["scoped-a", "scoped-b", "scoped-a"],
    },
    defaultThinkingLevel: { value: "low", observe: ({ state }) => state.thinkingLevel, expected: "low" },
    thinkingBudgets: {
      value: { low: 1111, high: 3333 },
      observe: ({ first, second }) => [first, second].map(({ bodies }) => bodies[0].thinking.budget_tokens),
      expected: [1111, 3333],
    },
    "images.blockImages": {
      value: true,
      observe: ({ first }) => JSON.stringify(first.bodies[1].messages.at(-1)),
      expected: expect.stringContaining("Image reading is disabled."),
    },
  },

  variables: {
    PI_CACHE_RETENTION: {
      value: "long",
      observe: ({ first }) => first.bodies[0].system[0].cache_control.ttl,
      expected: "1h",
    },
  },

  others: {
    "the llama.cpp provider": {
      observe: ({ llama }) => [llama.bodies[0].model, llama.requests[0].headers.authorization],
      expected: ["local", "Bearer made-up-for-llama"],
    },
  },
};
