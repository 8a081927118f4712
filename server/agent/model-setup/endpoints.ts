/** The OpenAI-compatible endpoints in models.json. Their keys go in auth.json, since people share models.json. */

import { createHash } from "node:crypto";
import { builtinProviders } from "@earendil-works/pi-ai/providers/all";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { PierError } from "../../../protocol/errors.ts";
import type { EndpointChange, ModelEndpoint } from "../../../protocol/model-setup.ts";
import { tidyApiKey } from "../../common/api-key.ts";
import { misconfigured } from "../../common/errors.ts";
import { DEMO } from "../setup/demo.ts";
import { COMPATIBLE } from "../setup/openai-compatible.ts";
import { removeCredential, saveCredential } from "./credentials.ts";
import { assertKeyMayGoTo, checkAddress, isSameServer, withoutSecrets } from "./endpoint-address.ts";
import { readModels, writeModels } from "./endpoint-models.ts";
import type { JsonText } from "./json-text.ts";
import { AUTH_FILE, isRecord, MODELS_FILE } from "./pi-file.ts";

const APIS = ["openai-completions", "openai-responses"];

/** pi offers a provider's models only if it has a key, so an endpoint that needs none gets this one. */
const NO_KEY = "none";

export function listEndpoints(json: JsonText = MODELS_FILE.read()): ModelEndpoint[] {
  const providers = json.get("providers");
  const credentials = AUTH_FILE.read();
  // An entry with the id of one of pi's own providers only adjusts that provider.
  const builtIn = builtinProviders().map(({ id }) => id);
  return Object.entries(isRecord(providers) ? providers : {}).flatMap(([id, entry]) => {
    if (!isRecord(entry) || builtIn.includes(id) || entry.oauth) return [];
    if (typeof entry.baseUrl !== "string" || !APIS.includes(String(entry.api))) return [];

    const shown = { baseUrl: withoutSecrets(entry.baseUrl), models: readModels(entry.models) };
    const version = createHash("sha256").update(JSON.stringify(shown)).digest("hex").slice(0, 16);
    const hasKey = credentials.get(id) !== undefined || (entry.apiKey ?? NO_KEY) !== NO_KEY;
    return { id, ...shown, hasKey, version };
  });
}

export function findEndpoint(id: string, json?: JsonText): ModelEndpoint | undefined {
  return listEndpoints(json).find((endpoint) => endpoint.id === id);
}

export async function saveEndpoint(runtime: ModelRuntime, change: EndpointChange): Promise<void> {
  const { id, models } = change;
  assertChangeable(runtime);
  const before = checkAgainstSaved(runtime, change, MODELS_FILE.read());
  const isSameAddress = change.baseUrl === before?.baseUrl;
  const baseUrl = isSameAddress ? change.baseUrl : checkAddress(change.baseUrl);
  const keepsKey = before !== undefined && change.apiKey === undefined;
  const apiKey = tidyApiKey(change.apiKey ?? "");
  if (keepsKey) assertKeyMayGoTo(before, baseUrl);
  if (before && !isSameServer(before.baseUrl, baseUrl)) assertNoHeaders(id);
  const repeated = models.find((model, index) => models.findIndex((other) => other.id === model.id) < index);
  if (repeated) throw new PierError("invalid_request", `The model ${repeated.id} is listed twice.`);

  // The old key goes first, so that it is never sent to a new address.
  if (!keepsKey && !isSameAddress) await removeCredential(id);
  await MODELS_FILE.change((json) => {
    checkAgainstSaved(runtime, change, json);
    const path = ["providers", id];
    if (!isSameAddress) json.set([...path, "baseUrl"], baseUrl);
    if (!before) json.set([...path, "api"], APIS[0]);
    if (!keepsKey) json.set([...path, "apiKey"], apiKey ? undefined : NO_KEY);
    writeModels(json, [...path, "models"], models);
  });
  if (!keepsKey) await (apiKey ? saveCredential(id, { type: "api_key", key: apiKey }) : removeCredential(id));
}

export async function removeEndpoint(id: string): Promise<void> {
  for (const file of [MODELS_FILE, AUTH_FILE]) file.assertWritable();
  if (!findEndpoint(id)) throw new PierError("not_found", `There is no endpoint ${JSON.stringify(id)}.`);
  await MODELS_FILE.change((json) => json.set(["providers", id], undefined));
  await removeCredential(id);
}

/** Both files are checked before either is written, so that an endpoint is not saved without its key. */
function assertChangeable(runtime: ModelRuntime): void {
  for (const file of [MODELS_FILE, AUTH_FILE]) file.assertWritable();
  const complaint = runtime.getError();
  const hasProviders = MODELS_FILE.read().get("providers") !== undefined;
  // A file with no `providers` is invalid too, but saving an endpoint mends that.
  if (hasProviders && complaint?.startsWith("Invalid models.json")) {
    throw misconfigured(`pi ignores all of models.json until it is mended, so nothing was saved. ${complaint}`);
  }
}

/** Headers often hold a key. The form does not show them, so they would go to another server unnoticed. */
function assertNoHeaders(id: string): void {
  if (!hasHeaders(MODELS_FILE.read().get("providers", id))) return;
  const advice = "To move it to another server, edit that file.";
  throw new PierError("invalid_request", `${id} has headers in models.json, which may hold a key. ${advice}`);
}

/** The provider, each of its models and each override can have them. */
function hasHeaders(value: unknown): boolean {
  return typeof value === "object" && value !== null && ("headers" in value || Object.values(value).some(hasHeaders));
}

/** Returns the endpoint that the change replaces. Throws if it would overwrite something that its sender has not seen. */
function checkAgainstSaved(
  runtime: ModelRuntime,
  { id, replaces }: EndpointChange,
  json: JsonText,
): ModelEndpoint | undefined {
  if (replaces !== undefined) {
    const saved = findEndpoint(id, json);
    if (saved?.version === replaces) return saved;
    throw new PierError("invalid_request", `The endpoint ${id} has been changed or removed since you opened it.`);
  }

  if (!/^[a-z\d][\w.-]{0,63}$/i.test(id)) {
    const rule = "Use up to 64 letters, digits, dots and dashes, starting with a letter or a digit.";
    throw new PierError("invalid_request", `An endpoint cannot be named ${JSON.stringify(id)}. ${rule}`);
  }
  // pi matches the names of providers in any case.
  const providers = [DEMO, COMPATIBLE, ...runtime.getProviders().map((provider) => provider.id)];
  const isProvider = providers.some((other) => other.toLowerCase() === id.toLowerCase());
  // pi looks credentials up in a plain object, where a name such as "constructor" is always found.
  const isInFiles = json.get("providers", id) !== undefined || AUTH_FILE.read().get(id) !== undefined || id in {};
  if (isProvider || isInFiles) throw new PierError("invalid_request", `The name ${id} is taken. Choose another.`);
  return undefined;
}
