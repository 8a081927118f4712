/** Asks an endpoint for its models. No message quotes the endpoint's answer, which may repeat the key. */

import type { ModelAuth } from "@earendil-works/pi-ai";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { PierError } from "../../../protocol/errors.ts";
import type { EndpointListing, EndpointModel, EndpointTest } from "../../../protocol/model-setup.ts";
import { tidyApiKey } from "../../common/api-key.ts";
import { assertKeyMayGoTo, checkAddress, isSameServer } from "./endpoint-address.ts";
import { soundModel } from "./endpoint-models.ts";
import { findEndpoint } from "./endpoints.ts";
import { isRecord } from "./pi-file.ts";

export const TESTING = { limitMs: 10_000 };
const MAX_BYTES = 8 * 2 ** 20;
const MAX_MODELS = 2000;

export async function testEndpoint(runtime: ModelRuntime, test: EndpointTest): Promise<EndpointListing> {
  const typed = checkAddress(test.baseUrl);
  const headers = toHeaders(await authFor(runtime, test, typed));
  const signal = AbortSignal.timeout(TESTING.limitMs);
  // People often give the server's address without the path of its API.
  for (const baseUrl of typed.endsWith("/v1") ? [typed] : [typed, `${typed}/v1`]) {
    const models = await fetchModels(baseUrl, headers, signal).catch((error: unknown) => {
      throw error instanceof PierError ? error : unreachable(baseUrl, signal.aborted, error);
    });
    if (models) return { baseUrl, models };
  }
  throw failure(`${typed} answered, but not with a list of models. Check the address, or enter a model's id yourself.`);
}

async function authFor(runtime: ModelRuntime, { id, apiKey }: EndpointTest, address: string): Promise<ModelAuth> {
  const saved = id === undefined ? undefined : findEndpoint(id);
  if (saved && apiKey === undefined) assertKeyMayGoTo(saved, address);
  const given = { apiKey: tidyApiKey(apiKey ?? "") };
  if (!saved || apiKey !== undefined || !isSameServer(saved.baseUrl, address)) return given;

  const resolved = await runtime.getAuth(saved.id).catch(() => {
    // pi's message quotes the command that should have printed the key.
    throw failure("pi could not get the saved key from its command or variable. Enter the key.");
  });
  return resolved?.auth ?? given;
}

function toHeaders({ apiKey, headers = {} }: ModelAuth): Record<string, string> {
  const extra = Object.entries(headers).flatMap(([name, value]) => (value ? [[name.toLowerCase(), value]] : []));
  return { ...(apiKey && { authorization: `Bearer ${apiKey}` }), ...Object.fromEntries(extra) };
}

/** Returns undefined if there is no list at this address. */
async function fetchModels(
  baseUrl: string,
  headers: Record<string, string>,
  signal: AbortSignal,
): Promise<EndpointModel[] | undefined> {
  // A redirect is not followed, since it could take the key's headers to another server.
  const response = await fetch(`${baseUrl}/models`, { headers, signal, redirect: "manual" });
  const { status } = response;
  if (!response.ok) {
    await response.body?.cancel();
    if (status === 404) return undefined;
    if (status === 401 || status === 403) {
      throw failure(`The endpoint ${headers.authorization ? "did not accept the key" : "needs a key"} (${status}).`);
    }
    if (status < 400) throw failure(`${baseUrl} redirects elsewhere (${status}). Enter the address that it leads to.`);
    throw failure(`${baseUrl} answered with an error (${status}).`);
  }

  const body = await readJson(response);
  const list = isRecord(body) ? body.data : body;
  // Ollama answers with null while it has no models.
  if (list === null) return [];
  if (!Array.isArray(list)) return undefined;
  const models = list.slice(0, MAX_MODELS).flatMap((entry) => toModel(entry) ?? []);
  return [...new Map(models.map((model) => [model.id, model])).values()];
}

async function readJson({ body }: Response): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    if (bytes > MAX_BYTES) throw failure("The endpoint's answer is too long to be a list of models.");
    chunks.push(chunk);
  }
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    return undefined;
  }
}

/** OpenAI's format has only the id. The other fields are those that vLLM, OpenRouter, Groq and their like add. */
function toModel(entry: unknown): EndpointModel | undefined {
  if (!isRecord(entry)) return undefined;
  const pricing = isRecord(entry.pricing) ? entry.pricing : {};
  return soundModel({
    id: entry.id,
    contextWindow: entry.max_model_len ?? entry.context_length ?? entry.context_window ?? entry.max_context_length,
    inputPrice: perMillion(pricing.prompt),
    outputPrice: perMillion(pricing.completion),
  });
}

function perMillion(perToken: unknown): number | undefined {
  return typeof perToken === "string" ? Number((Number(perToken) * 1e6).toPrecision(10)) : undefined;
}

function unreachable(baseUrl: string, timedOut: boolean, error: unknown): PierError {
  if (timedOut) return failure(`${baseUrl} did not answer within ${TESTING.limitMs / 1000} seconds.`);
  const code = ((error as Error).cause as NodeJS.ErrnoException | undefined)?.code;
  const advice = "Check that it is running. Here, localhost means the machine that Pier runs on.";
  return failure(`Pier's server could not connect to ${baseUrl}${code ? ` (${code})` : ""}. ${advice}`);
}

function failure(message: string): PierError {
  return new PierError("invalid_request", message);
}
