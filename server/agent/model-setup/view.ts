/** Describes pi's providers, endpoints and default model, with nothing secret in it. */

import type { Provider } from "@earendil-works/pi-ai";
import { getAgentDir, type ModelRuntime } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../../protocol/errors.ts";
import type { ModelProvider, ModelSetupView, SignInMethod } from "../../../protocol/model-setup.ts";
import { DEMO } from "../setup/demo.ts";
import { COMPATIBLE } from "../setup/openai-compatible.ts";
import type { AgentOptions } from "../setup/options.ts";
import { savedDefault } from "./default-model.ts";
import { listEndpoints } from "./endpoints.ts";
import { AUTH_FILE, MODELS_FILE, type PiFile, SETTINGS_FILE } from "./pi-file.ts";

export const HOST_OWNS_MODELS =
  "The program that embeds Pier supplies its models and credentials, so they cannot be changed from here.";

/** Words for pi's sources of credentials. For the environment, pi itself gives the variable's name. */
const SOURCES: Record<string, string> = {
  runtime: "the program that embeds Pier",
  fallback: "an extension",
  models_json_key: "models.json",
  models_json_command: "a command in models.json",
};

export async function describeSetup(runtime: ModelRuntime, options: AgentOptions): Promise<ModelSetupView> {
  const view = { providers: await listProviders(runtime), directory: getAgentDir() };
  if (options.pi.modelRuntime) {
    return { ...view, endpoints: [], defaultModel: null, problems: [], readOnly: HOST_OWNS_MODELS };
  }

  const faults = new Map([AUTH_FILE, MODELS_FILE, SETTINGS_FILE].map((file) => [file, faultOf(file)]));
  const problems = [...faults.values()].filter((fault) => fault !== undefined);
  const areFilesSound = !faults.get(AUTH_FILE) && !faults.get(MODELS_FILE);
  // pi's message for a file that is not JSON quotes the file, which may hold keys.
  const complaint = areFilesSound ? runtime.getError() : undefined;
  return {
    ...view,
    endpoints: areFilesSound ? listEndpoints() : [],
    defaultModel: faults.get(SETTINGS_FILE) ? null : savedDefault(),
    defaultIgnored: whyDefaultIsIgnored(options),
    problems: complaint && !complaint.startsWith("Failed to parse") ? [...problems, complaint] : problems,
  };
}

export function methodsOf({ auth: { oauth, apiKey } }: Provider): ModelProvider["methods"] {
  const methods: ModelProvider["methods"] = [];
  if (oauth) methods.push({ method: "oauth", label: oauth.loginLabel ?? oauth.name });
  if (apiKey?.login) methods.push({ method: "api_key", label: apiKey.name });
  return methods;
}

async function listProviders(runtime: ModelRuntime): Promise<ModelProvider[]> {
  // This brings the providers' status up to date. A broken auth.json is reported among the problems.
  await runtime.getAvailable().catch(() => {});
  const credentials = await runtime.listCredentials().catch(() => []);
  const stored = new Map<string, SignInMethod>(
    credentials.map(({ providerId, type }) => [providerId, type === "oauth" ? "oauth" : "api_key"]),
  );

  const describe = (provider: Provider): ModelProvider => {
    const { id, name } = provider;
    const { configured, source = "", label } = runtime.getProviderAuthStatus(id);
    const described = { id, name, methods: methodsOf(provider), stored: stored.get(id) ?? null, ready: configured };
    if (id === COMPATIBLE) return { ...described, methods: [], source: "the OPENAI_COMPATIBLE variables" };
    return configured && !stored.has(id) ? { ...described, source: label ?? SOURCES[source] ?? source } : described;
  };
  const known = runtime.getProviders().filter(({ id }) => id !== DEMO);
  // A credential can outlast the extension that provided for it. It is listed so that it can be removed.
  const leftOver = [...stored].filter(([id]) => !runtime.getProvider(id));
  return [
    ...known.map(describe),
    ...leftOver.map(([id, method]) => ({ id, name: id, methods: [], stored: method, ready: false })),
  ].sort((a, b) => a.name.localeCompare(b.name, "en"));
}

function whyDefaultIsIgnored({ endpoint, pi }: AgentOptions): string | undefined {
  if (endpoint) return `New sessions start with ${endpoint.model} for as long as OPENAI_COMPATIBLE_MODEL is set.`;
  if (pi.discover === false || pi.settings?.defaultModel) {
    return "The program that embeds Pier chooses the model of new sessions, so this default applies only to pi.";
  }
  return undefined;
}

function faultOf(file: PiFile): string | undefined {
  try {
    file.read();
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
