/** What several scenarios build their models from, and read their results with. */

import { textOfMessage } from "../../support/services/model.ts";

/** A provider for models.json. A model may be given as its id. */
export function provider(baseUrl, models, api = "openai-completions") {
  const described = models.map((model) => (typeof model === "string" ? { id: model } : model));
  return { baseUrl, api, apiKey: "made-up", models: described };
}

/** Codex is the one API of pi's that can use a WebSocket. It reads an account from its key, so the key is a made-up JWT. */
export function codexProvider(baseUrl) {
  const claims = { "https://api.openai.com/auth": { chatgpt_account_id: "made-up" } };
  return { ...provider(baseUrl, ["codex"], "openai-codex-responses"), apiKey: `x.${btoa(JSON.stringify(claims))}.x` };
}

/** pi warms a cache ten seconds before it expires, and only if that saves money. So it warms this one after 200 ms. */
export const WORTH_WARMING = {
  id: "cached",
  promptCache: { short: 10.2 },
  cost: { input: 1_000_000, output: 0, cacheRead: 0, cacheWrite: 0 },
};

export const isWarming = (body) => body.max_completion_tokens === 1;

/** A step of a reply that never comes. It ends when the agent gives up. */
export const stall = (response) => new Promise((resolve) => response.on("close", resolve));

export const systemPrompt = ({ bodies }) => textOfMessage(bodies[0].messages[0]);
export const lastMessage = ({ bodies }) => textOfMessage(bodies.at(-1).messages.at(-1));
export const toolNames = ({ bodies }) => bodies[0].tools.map((tool) => (tool.function ?? tool).name);
export const recordsOf = ({ records }, wanted) => records.filter(({ type }) => type === wanted);

/** The replies that a step ended, the failed ones included. */
export function replies(step) {
  const messages = recordsOf(step, "message_end").map(({ message }) => message);
  return messages.filter(({ role }) => role === "assistant");
}
