/** A provider's retries and limits with pi's own switched off, behind the proxies that the environment names. */

import { expect } from "vitest";
import { PROXIED_HOST } from "../../support/services/http-proxy.ts";
import { say, usage } from "../../support/services/model.ts";
import { codexProvider, provider, recordsOf, replies, stall } from "./parts.ts";

const busy = (waitMs) => (response) => response.writeHead(503, { "retry-after-ms": waitMs }).end("Busy");

export const providerRetries = {
  model: "haiku",

  prepare: ({ anthropic, responses }) => ({
    // pi's own catalogue is kept, since many of its providers have a model that the pattern matches.
    anthropic: { baseUrl: anthropic.url, apiKey: "made-up" },
    proxied: provider(`http://${PROXIED_HOST}/v1`, [{ id: "plain", contextWindow: 100_000 }]),
    secure: provider(`https://${PROXIED_HOST}/v1`, ["plain"]),
    codex: codexProvider(responses.url),
  }),

  env: () => ({ NO_PROXY: "127.0.0.1" }),

  async converse({ rpc, state, model, anthropic, step, use }) {
    // Any other provider's model would be called at its real address.
    expect(state.model.baseUrl).toBe(anthropic.url);
    await step("pattern");
    await use("codex", "codex");
    await step("codex");
    await use("secure", "plain");
    await step("secure");

    await use("proxied", "plain");
    model.reply(busy(1));
    model.reply(busy(1));
    await step("busy");
    model.reply(busy(5000));
    await step("busyForLong");
    model.reply(stall);
    await step("silent");
    // pi compacts only if there is more text than it would keep.
    await rpc.run("Words. ".repeat(15_000));
    model.reply(say("Nearly full"), usage(95_000, 5));
    await step("full");
  },

  settings: {
    "retry.enabled": { value: false, observe: ({ busy }) => recordsOf(busy, "auto_retry_start"), expected: [] },
    "retry.provider.maxRetries": { value: 1, observe: ({ busy }) => busy.requests.length, expected: 2 },
    "retry.provider.maxRetryDelayMs": {
      value: 1000,
      observe: ({ busyForLong }) => replies(busyForLong)[0].errorMessage,
      expected: expect.stringContaining("5s retry delay (max: 1s)"),
    },
    "retry.provider.timeoutMs": { value: 2000, observe: ({ silent }) => silent.requests.length, expected: 2 },
    websocketConnectTimeoutMs: {
      value: 300,
      observe: ({ codex }) => replies(codex)[0].diagnostics[0].error.message,
      expected: expect.stringContaining("300ms"),
    },
    "compaction.enabled": { value: false, observe: ({ full }) => recordsOf(full, "compaction_start"), expected: [] },
  },

  variables: {
    HTTP_PROXY: {
      value: ({ proxy }) => proxy.url,
      observe: ({ proxy }) => [...proxy.asked],
      expected: [`${PROXIED_HOST}:80`],
    },
    HTTPS_PROXY: {
      value: ({ otherProxy }) => otherProxy.url,
      observe: ({ otherProxy }) => [...otherProxy.asked],
      expected: [`${PROXIED_HOST}:443`],
    },
  },

  others: {
    "--model haiku": { observe: ({ pattern }) => pattern.bodies[0].model, expected: expect.stringContaining("haiku") },
  },
};
