/**
 * Puts a provider's error into plain words.
 *
 * pi gives only a string, whose form depends on the provider: `401 {…}`, `401: {…}`, `openai API error (401): {…}`,
 * JSON with a `code`, or the words of Node's HTTP client.
 */

import { type Item, isEmptyReply } from "../../../index.ts";
import { type Arguments, field, parseObject } from "./calls.ts";

export interface Explanation {
  /** Whose failure it is. */
  source: "Provider" | "Key or account" | "Network" | "Request" | "Unknown cause";
  title: string;
  meaning: string;
  advice: string;
}

const EXPLANATIONS = {
  key: {
    source: "Key or account",
    title: "The provider did not accept the key",
    meaning: "The server's API key or sign-in is missing, wrong or expired.",
    advice: "The server's owner has to change the key or sign in again. Then try again.",
  },
  permission: {
    source: "Key or account",
    title: "The account may not use this model",
    meaning: "The provider refuses this model to the key, or to the server's region.",
    advice: "Check the account's permissions with the provider, or choose another model.",
  },
  quota: {
    source: "Key or account",
    title: "The account is out of credit or quota",
    meaning: "The provider will refuse requests until the account is paid up or its quota is renewed.",
    advice: "Check the account's plan and billing, or choose another provider's model.",
  },
  rate: {
    source: "Key or account",
    title: "The account has reached its rate limit",
    meaning: "It has sent more requests or tokens than the provider allows in a short time.",
    advice: "Wait a minute and try again, or choose another model.",
  },
  overflow: {
    source: "Request",
    title: "The conversation is too long for the model",
    meaning: "The prompts, replies, images and tool output are more than it can take at once.",
    advice: "Shorten it with /compact, or choose a model with a larger context, and try again.",
  },
  missing: {
    source: "Request",
    title: "The provider does not know this model",
    meaning: "The model was retired, or its name or the provider's address is wrong.",
    advice: "Choose another model, or correct the provider's settings on the server.",
  },
  filtered: {
    source: "Request",
    title: "The provider declined to answer",
    meaning: "Its content rules stopped the prompt or the reply.",
    advice: "Edit the prompt and send it again, or choose another model.",
  },
  invalid: {
    source: "Request",
    title: "The provider rejected the request",
    meaning: "Something in the conversation or the settings does not suit this model.",
    advice: "The same request will probably fail again. Edit the prompt, or change the model or the thinking level.",
  },
  overloaded: {
    source: "Provider",
    title: "The provider is overloaded",
    meaning: "It cannot take the request at the moment. Nothing is wrong with the prompt.",
    advice: "Try again in a moment, or choose another model.",
  },
  outage: {
    source: "Provider",
    title: "The provider had an error",
    meaning: "Its service, or a gateway in front of it, failed. Nothing is wrong with the prompt.",
    advice: "Try again. If it goes on, look at the provider's status page, or choose another provider's model.",
  },
  timeout: {
    source: "Provider",
    title: "The provider did not answer in time",
    meaning: "The request was given up after a long wait.",
    advice: "Try again. If it goes on, choose another model, or check the server's connection.",
  },
  empty: {
    source: "Provider",
    title: "The model's reply was empty",
    meaning: "It ended its turn with no words and no tool call.",
    advice: "Try again, or send another prompt.",
  },
  unreachable: {
    source: "Network",
    title: "The provider could not be reached",
    meaning: "Pier's server could not connect to it.",
    advice: "Check the server's connection, its proxy and the provider's address. A local model has to be running.",
  },
  cut: {
    source: "Network",
    title: "The reply was cut off",
    meaning: "The connection between Pier's server and the provider closed before the reply was complete.",
    advice: "Try again. If it goes on, check for a proxy that closes long connections.",
  },
  unknown: {
    source: "Unknown cause",
    title: "The model did not finish its reply",
    meaning: "Pier does not recognise this error. Its text is in the details.",
    advice: "Try again, or choose another model.",
  },
} as const satisfies Record<string, Explanation>;

type Cause = keyof typeof EXPLANATIONS;

/** The first pattern that matches decides. No pattern has an unbounded repeat, so matching takes linear time. */
type Clues = [Cause, RegExp][];

/** Clues that outrank the HTTP status: a bad key can give a 400, and an account with no credit a 400 or a 429. */
const BEFORE_STATUS: Clues = [
  // A rate limit's message may speak of tokens, quotas and billing too.
  ["rate", /rate.?limit|per.?minute|please retry in/i],
  ["overflow", /prompt (is )?too long|input is too long|input token count|request_too_large|too many tokens/i],
  ["overflow", /context.(length|window|size|overflow)|maximum prompt length/i],
  ["quota", /insufficient.(quota|credit|balance)|current quota|quota exceeded|credit balance|billing|usage limit/i],
  ["key", /api.key.(not valid|invalid|expired)|(no|invalid|incorrect).(x-)?api.key|authentication.(error|failed)/i],
  // pi's own words after a sign-out, and when a sign-in can no longer be renewed.
  ["key", /provider is not configured|invalid_grant/i],
  ["permission", /location is not supported/i],
  ["filtered", /content.(filter|policy)|prohibited_content|stopped with: (safety|recitation)|refused to complete/i],
  ["overloaded", /overloaded/i],
];

const BY_STATUS: Record<number, Cause> = {
  401: "key",
  402: "quota",
  403: "permission",
  404: "missing",
  407: "unreachable",
  408: "timeout",
  413: "overflow",
  429: "rate",
  503: "overloaded",
  504: "timeout",
  529: "overloaded",
};

const WITHOUT_STATUS: Clues = [
  ["unreachable", /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|connect.(timeout|ETIMEDOUT)|certificate/i],
  ["timeout", /timed? ?out/i],
  ["cut", /terminated|UND_ERR_SOCKET|ECONNRESET|EPIPE|socket hang up|stream ended|websocket.closed|incomplete json/i],
  ["unreachable", /connection.error|fetch failed|network.error/i],
  ["outage", /api_error|server.error|server had an error|internal.error/i],
];

const STATUS_BEFORE_BODY = /(?:^|: |error \()([45]\d\d)(?:[ :)]|$)/;
const STATUS_IN_BODY = /"code": ?([45]\d\d)\b/;

/** Only this much of an error is examined. The server cuts a reply's error here, but a notice can be of any length. */
const EXAMINED_LENGTH = 2048;
const QUOTED_LENGTH = 300;

export function explainReply(reply: Extract<Item, { kind: "assistant" }>): Explanation {
  return isEmptyReply(reply) ? EXPLANATIONS.empty : explain(reply.error ?? "");
}

export function explain(error: string): Explanation {
  return EXPLANATIONS[causeOf(error.slice(0, EXAMINED_LENGTH))];
}

export function isAboutKey(explanation: Explanation): boolean {
  return explanation === EXPLANATIONS.key;
}

export function isRecognised(error: string): boolean {
  return explain(error) !== EXPLANATIONS.unknown;
}

/** The sentence that the provider wrote for people, if its JSON has one. */
export function providerMessage(error: string): string | undefined {
  const bodyStart = error.search(/[{<]/);
  if (error[bodyStart] !== "{") return undefined;
  const json = error.slice(bodyStart, EXAMINED_LENGTH);
  const nested = (parseObject(json)?.error as Arguments | null | undefined)?.message;
  const message = (typeof nested === "string" ? nested : field(json, "message"))?.trim();
  // Google's client puts a body that is not JSON, such as a gateway's page, in this field.
  if (!message || /^[{<]/.test(message)) return undefined;
  return message.length > QUOTED_LENGTH ? `${message.slice(0, QUOTED_LENGTH)}…` : message;
}

function causeOf(error: string): Cause {
  const find = (clues: Clues): Cause | undefined => clues.find(([, pattern]) => pattern.test(error))?.[0];
  const status = statusOf(error);
  if (status === undefined) return find(BEFORE_STATUS) ?? find(WITHOUT_STATUS) ?? "unknown";
  // Whatever words an error page has in it, a 5xx is not the fault of the key or the request.
  if (status >= 500) return BY_STATUS[status] ?? "outage";
  if (status === 401) return "key";
  return find(BEFORE_STATUS) ?? BY_STATUS[status] ?? "invalid";
}

function statusOf(error: string): number | undefined {
  const [beforeBody = ""] = error.split(/[{<]/, 1);
  const digits = (STATUS_BEFORE_BODY.exec(beforeBody) ?? STATUS_IN_BODY.exec(error))?.[1];
  return digits === undefined ? undefined : Number(digits);
}
