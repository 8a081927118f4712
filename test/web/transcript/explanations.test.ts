/** The errors that pi's real providers make of each provider's documented error bodies. */

import { expect, test } from "vitest";
import { explain, providerMessage } from "../../../client/web/transcript/rows/explanations.ts";
import { putInPi } from "../../support/files.ts";
import { startServer } from "../../support/pier.ts";
import {
  anthropic,
  badGateway,
  cutStream,
  events,
  google,
  openai,
  PROVIDERS,
  silence,
  startProviders,
} from "../../support/services/providers.ts";
import { ask } from "../../support/views.ts";

const INVALID = "Request: The provider rejected the request";
const TOO_LONG = "Request: The conversation is too long for the model";
const NO_MODEL = "Request: The provider does not know this model";
const KEY = "Key or account: The provider did not accept the key";
const FORBIDDEN = "Key or account: The account may not use this model";
const QUOTA = "Key or account: The account is out of credit or quota";
const RATE = "Key or account: The account has reached its rate limit";
const OUTAGE = "Provider: The provider had an error";
const OVERLOADED = "Provider: The provider is overloaded";
const TIMEOUT = "Provider: The provider did not answer in time";
const CUT = "Network: The reply was cut off";
const UNREACHABLE = "Network: The provider could not be reached";

const OVER_QUOTA = "You exceeded your current quota, please check your plan and billing details.";

const OPENAI = [
  [INVALID, 400, "invalid_request_error", "unsupported_value", "Unsupported value: 'temperature'."],
  [TOO_LONG, 400, "invalid_request_error", "context_length_exceeded", "Your input exceeds the context window."],
  [KEY, 401, "invalid_request_error", "invalid_api_key", "Incorrect API key provided: made-up."],
  [QUOTA, 402, "payment_required", null, "Payment required."],
  [FORBIDDEN, 403, "request_forbidden", "unsupported_country_region_territory", "Country not supported"],
  [NO_MODEL, 404, "invalid_request_error", "model_not_found", "The model `model` does not exist."],
  [QUOTA, 429, "insufficient_quota", "insufficient_quota", OVER_QUOTA],
  [RATE, 429, "tokens", "rate_limit_exceeded", "Rate limit reached. Add a payment method on the billing page."],
  [OUTAGE, 500, "server_error", null, "The server had an error while processing your request."],
  [OVERLOADED, 503, "server_error", null, "The engine is currently overloaded, please try again later."],
];

const ANTHROPIC = [
  [INVALID, 400, "invalid_request_error", "messages.0: text content blocks must be non-empty"],
  [TOO_LONG, 400, "invalid_request_error", "prompt is too long: 213462 tokens > 200000 maximum"],
  [QUOTA, 400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."],
  [KEY, 401, "authentication_error", "invalid x-api-key"],
  [QUOTA, 402, "billing_error", "There is an issue with your payment information."],
  [FORBIDDEN, 403, "permission_error", "Your API key does not have permission to use the specified resource."],
  [NO_MODEL, 404, "not_found_error", "model: model"],
  [TOO_LONG, 413, "request_too_large", "Request exceeds the maximum allowed number of bytes."],
  [RATE, 429, "rate_limit_error", "This request would exceed your limit of 30,000 input tokens per minute."],
  [OUTAGE, 500, "api_error", "Internal server error"],
  [OVERLOADED, 529, "overloaded_error", "Overloaded"],
];

const GOOGLE = [
  [INVALID, 400, "INVALID_ARGUMENT", "Request contains an invalid argument."],
  [TOO_LONG, 400, "INVALID_ARGUMENT", "The input token count (1196265) exceeds the maximum number of tokens allowed."],
  [KEY, 400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."],
  [FORBIDDEN, 400, "FAILED_PRECONDITION", "User location is not supported for the API use."],
  [KEY, 401, "UNAUTHENTICATED", "Request had invalid authentication credentials."],
  [FORBIDDEN, 403, "PERMISSION_DENIED", "The caller does not have permission"],
  [NO_MODEL, 404, "NOT_FOUND", "models/model is not found for API version v1beta."],
  [QUOTA, 429, "RESOURCE_EXHAUSTED", OVER_QUOTA],
  [RATE, 429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."],
  [OUTAGE, 500, "INTERNAL", "An internal error has occurred."],
  [OVERLOADED, 503, "UNAVAILABLE", "The model is overloaded. Please try again later."],
  [TIMEOUT, 504, "DEADLINE_EXCEEDED", "Deadline expired before operation could complete."],
];

const DOCUMENTED = {
  anthropic: [anthropic, ANTHROPIC],
  openai: [openai, OPENAI],
  completions: [openai, OPENAI],
  google: [google, GOOGLE],
};

/** `shown` gives what the card would say of one response: the cause, and the provider's own sentence. */
async function startFailing(name, provider = {}) {
  putInPi("settings.json", { retry: { enabled: false, provider }, compaction: { enabled: false } });
  const providers = await startProviders();
  const client = await (await startServer()).connect();
  const session = await client.create({ model: `${name}-mock/model` });
  const shown = async (respond) => {
    providers.respond = respond;
    await ask(session, "Go");
    const { error } = session.view.items.at(-1);
    const { source, title } = explain(error);
    return [`${source}: ${title}`, providerMessage(error)];
  };
  return { providers, shown };
}

test.each(PROVIDERS)("%s: each error has its cause", async (name) => {
  const { providers, shown } = await startFailing(name);
  const [shape, cases] = DOCUMENTED[name];
  for (const [cause, ...body] of cases) expect(await shown(shape(...body))).toEqual([cause, body.at(-1)]);
  expect(await shown(badGateway)).toEqual([OUTAGE, undefined]);
  expect(await shown(events(""))).toEqual([CUT, undefined]);
  expect(await shown(cutStream)).toEqual([CUT, undefined]);
  providers.close();
  expect(await shown(silence)).toEqual([UNREACHABLE, undefined]);
});

test.each(["anthropic", "openai"])("%s: a request that times out", async (name) => {
  const { shown } = await startFailing(name, { timeoutMs: 100 });
  expect(await shown(silence)).toEqual([TIMEOUT, undefined]);
});

test("an error in the middle of a stream has no status", async () => {
  const { shown } = await startFailing("anthropic");
  const error = { type: "error", error: { type: "overloaded_error", message: "Overloaded" } };
  expect(await shown(events(`event: error\ndata: ${JSON.stringify(error)}\n\n`))).toEqual([OVERLOADED, "Overloaded"]);
});

test("a port is not a status, and an unknown error is blamed on nobody", () => {
  expect(explain("Connection error.: connect ECONNREFUSED 127.0.0.1:443").source).toBe("Network");
  expect(explain("Something odd").source).toBe("Unknown cause");
});
