/** pi's own retries and its idle limit, behind the proxy of the `httpProxy` setting. */

import { PROXIED_HOST } from "../../support/services/http-proxy.ts";
import { fail, say } from "../../support/services/model.ts";
import { codexProvider, isWarming, provider, recordsOf, replies, stall, WORTH_WARMING } from "./parts.ts";

const delays = ({ failing }) => recordsOf(failing, "auto_retry_start").map(({ delayMs }) => delayMs);

export const retries = {
  model: "proxied/cached",

  prepare: ({ model, responses }) => ({
    proxied: provider(`http://${PROXIED_HOST}/v1`, [WORTH_WARMING]),
    direct: provider(model.url, ["plain"]),
    codex: codexProvider(responses.url),
  }),

  env: () => ({ NO_PROXY: "127.0.0.1" }),

  async converse({ model, step, use }) {
    await step("proxied");
    // The reply has begun, so only the limit on an idle connection can end it. A cache would be warmed meanwhile.
    model.reply(say("Begun"), stall);
    await step("stalled");

    await use("direct", "plain");
    await step("direct");
    for (let attempt = 0; attempt < 3; attempt++) model.reply(fail(500, "Overloaded"));
    await step("failing");
    await use("codex", "codex");
    await step("codex");
  },

  settings: {
    httpProxy: {
      value: ({ proxy }) => proxy.url,
      observe: ({ proxied }) => proxied.requests[0].headers.host,
      expected: PROXIED_HOST,
    },
    httpIdleTimeoutMs: {
      value: 2000,
      observe: ({ stalled }) => replies(stalled).map(({ stopReason }) => stopReason),
      expected: ["error", "stop"],
    },
    cacheWarming: {
      value: "off",
      observe: ({ model }) => model.requests.some(({ body }) => isWarming(body)),
      expected: false,
    },
    "retry.maxRetries": { value: 2, observe: ({ failing }) => failing.requests.length, expected: 3 },
    "retry.baseDelayMs": { value: 10, observe: (seen) => delays(seen)[0], expected: 10 },
    "retry.maxAgentDelayMs": { value: 15, observe: (seen) => delays(seen)[1], expected: 15 },
    transport: {
      value: "sse",
      observe: ({ responses, codex }) => [responses.upgrades, codex.requests.length],
      expected: [0, 1],
    },
  },

  others: {
    NO_PROXY: {
      observe: ({ proxy, direct }) => [[...proxy.asked], direct.requests.length],
      expected: [[`${PROXIED_HOST}:80`], 1],
    },
  },
};
