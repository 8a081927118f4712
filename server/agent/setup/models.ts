/** The models that sessions can use: pi's, the OpenAI-compatible endpoint's, and the demo if there is no other. */

import {
  type Api,
  getSupportedThinkingLevels,
  InMemoryCredentialStore,
  type Model as PiModelOf,
} from "@earendil-works/pi-ai";
import {
  ModelRuntime,
  resolveCliModel,
  resolveModelScopeWithDiagnostics,
  type ScopedModel,
  type SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { PierError } from "../../../protocol/errors.ts";
import type { Model } from "../../../protocol/snapshot.ts";
import type { ModelRelay } from "../../common/port/model-relay.ts";
import { mergeRefreshes, OFFLINE, registerWithoutRefresh } from "../patches/fewer-refreshes.ts";
import { hideQuotedKeys } from "../patches/quoted-keys.ts";
import { label } from "../transcript/blocks.ts";
import { count } from "../transcript/usage.ts";
import { DEMO, demoProvider } from "./demo.ts";
import { COMPATIBLE, compatibleProvider } from "./openai-compatible.ts";
import type { AgentOptions } from "./options.ts";
import { versionOf } from "./pi-files.ts";
import { relayedProviders } from "./relayed-models.ts";
import { brokenSetUp } from "./settings.ts";
import type { SharedRuntimes } from "./shared-runtimes.ts";

export type PiModel = PiModelOf<Api>;

/** How many models an error message offers. */
const SUGGESTIONS = 8;
/** pi's command gives its refresh of the catalogues this long. */
export const CATALOGUE_MS = 15_000;

/** A model, and the thinking level that its name or the settings ask for. */
export type Choice = ScopedModel;

/**
 * Whose a runtime is. Wherever the user's extensions may load, each agent and job has its `own`, so that a provider which
 * an extension registers stays there. A `host`'s runtime comes from the program that embeds Pier, and outlives its users.
 */
type Ownership = "own" | "shared" | "host";

/** The models of one agent or one job. */
export class Models {
  /** Of models.json, when `rereadIfChanged` last looked. Other reads leave it, so that they cannot hide a change. */
  private fileVersion = versionOf("models.json");
  /** The names of the models that the runtime had before any `reread`. */
  private readonly listedBefore = new Set<string>();

  private constructor(
    readonly runtime: ModelRuntime,
    private readonly ownership: Ownership,
    private readonly relay?: ModelRelay,
  ) {}

  /** The runtime is not refreshed yet. pi does that when it has loaded the extensions. */
  static async create({ endpoint, pi, relay }: AgentOptions): Promise<Models> {
    if (relay) {
      const runtime = await ModelRuntime.create({
        credentials: new InMemoryCredentialStore(),
        modelsPath: null,
        refreshOnCreate: false,
      });
      mergeRefreshes(runtime);
      for (const provider of await relayedProviders(relay)) registerWithoutRefresh(runtime, provider);
      return new Models(runtime, "own", relay);
    }
    const given = pi.modelRuntime as ModelRuntime | undefined;
    if (!given) return new Models(await createRuntime(endpoint), "own");
    if (endpoint) registerWithoutRefresh(given, compatibleProvider(endpoint));
    return new Models(given, "host");
  }

  static sharing(runtimes: SharedRuntimes): Models {
    return new Models(runtimes.forAgent(), "shared");
  }

  /** The models that have credentials, or else the demo alone. */
  async available(): Promise<PiModel[]> {
    const all = await this.runtime
      .getAvailable()
      .catch((error: unknown) => Promise.reject(brokenSetUp("auth.json", error)));
    const real = all.filter(isReal);
    if (real.length > 0) return real;
    // Only now, since pi would treat the demo like any other model, and might choose it over a real one.
    if (!this.runtime.getProvider(DEMO)) {
      this.runtime.registerNativeProvider(demoProvider());
      // A shared runtime takes a provider in only at a refresh.
      if (this.ownership === "shared") await this.runtime.refresh(OFFLINE);
    }
    return [...(await this.runtime.getAvailable(DEMO))];
  }

  /** Like `available`, for use just after a refresh. It saves checking every provider's credentials a second time. */
  async availableAsRefreshed(): Promise<PiModel[]> {
    const real = this.runtime.getAvailableSnapshot().filter(isReal);
    // A host's runtime may have another refresh under way, and pi then drops the result of the earlier one.
    const isCurrent = this.ownership !== "host" && this.runtime.getError() === undefined;
    return isCurrent && real.length > 0 ? real : this.available();
  }

  /** Reads models.json and the saved catalogues again. */
  async reread(): Promise<void> {
    for (const model of this.runtime.getModels()) this.listedBefore.add(nameOf(model));
    const relayed = this.relay ? await relayedProviders(this.relay) : [];
    for (const provider of relayed) this.runtime.registerNativeProvider(provider);
    await this.runtime.refresh(OFFLINE);
  }

  /** Does not read a broken file, as while somebody is editing it, since pi would drop its models. Returns whether it read. */
  async rereadIfValid(): Promise<boolean> {
    const isValid = this.ownership === "host" || (await canPiReadModelsFile());
    if (isValid) await this.reread();
    return isValid;
  }

  /** Reads models.json if it has changed, and returns whether it did. pi notices a change to auth.json by itself. */
  async rereadIfChanged(): Promise<boolean> {
    const version = versionOf("models.json");
    if (this.ownership === "host" || version === this.fileVersion) return false;
    const hasRead = await this.rereadIfValid();
    this.fileVersion = version;
    return hasRead;
  }

  /** False for a model that no provider ever listed, such as one that an extension made up. */
  wasRemoved(model: PiModel): boolean {
    return this.listedBefore.has(nameOf(model)) && !this.runtime.getModel(model.provider, model.id);
  }

  /**
   * Fetches the providers' catalogues, as pi's command does. pi skips the network if `PI_OFFLINE` is set. Resolves with
   * false if any could not be fetched.
   */
  async refreshCatalogues(): Promise<boolean> {
    if (this.ownership === "host") return true;
    const result = await this.runtime.refresh({ signal: AbortSignal.timeout(CATALOGUE_MS) }).catch(() => undefined);
    return result !== undefined && !result.aborted && result.errors.size === 0;
  }

  /** The models that pi's `enabledModels` setting names. Empty if it names none. */
  async scope(settings: SettingsManager): Promise<Choice[]> {
    const patterns = settings.getEnabledModels() ?? [];
    return patterns.length > 0 ? (await resolveModelScopeWithDiagnostics(patterns, this.runtime)).scopedModels : [];
  }

  /** Describes a model that a session file names, even if this server does not know that model. */
  describe(provider: string, id: string): Model {
    const known = this.runtime.getModel(provider, id);
    if (known) return describeModel(known);
    return { provider: label(provider), id: label(id), name: label(id), contextWindow: 0, thinkingLevels: [] };
  }

  /** Finds a model by its name or id, or else by a pattern as pi's `--model` takes it, such as "haiku" or "opus:high". */
  async find(name: string): Promise<Choice> {
    const available = await this.available();
    const matches = bestMatches(available, name.trim());
    const [model] = matches;
    if (model && matches.length === 1) return { model };
    const byPattern = model ? undefined : this.resolvePattern(name.trim(), available);
    if (byPattern) return byPattern;

    const candidates = model ? matches : available;
    const offer = candidates.slice(0, SUGGESTIONS).map(nameOf).join(", ");
    const problem = model ? "is the id of several models" : "is not a model that this server has credentials for";
    const advice = `Use ${candidates.length > SUGGESTIONS ? "one such as" : "one of"}: ${offer}.`;
    throw new PierError("unknown_model", `${JSON.stringify(name)} ${problem}. ${advice}`);
  }

  /** Resolves when any OAuth token that was being refreshed has been saved. Losing it would sign the user out. */
  dispose(): Promise<void> {
    return this.ownership === "host" ? this.runtime.settleCredentialWrites() : this.runtime.dispose();
  }

  /** For an id that it does not know, pi makes a model up. That is not among the available ones, so it is refused. */
  private resolvePattern(pattern: string, available: PiModel[]): Choice | undefined {
    const { model: resolved, thinkingLevel } = resolveCliModel({ cliModel: pattern, modelRuntime: this.runtime });
    const model = resolved && available.find((candidate) => nameOf(candidate) === nameOf(resolved));
    return model && { model, thinkingLevel };
  }
}

/** A runtime with the user's logins and models.json. It is not refreshed yet. */
export async function createRuntime(endpoint: AgentOptions["endpoint"]): Promise<ModelRuntime> {
  const runtime = await ModelRuntime.create({ refreshOnCreate: false });
  hideQuotedKeys(runtime);
  mergeRefreshes(runtime);
  if (endpoint) registerWithoutRefresh(runtime, compatibleProvider(endpoint));
  return runtime;
}

/**
 * The model of a new session. Undefined lets pi choose.
 * With a scope, this follows pi's command: the saved default if that is in scope, and otherwise the first.
 */
export function firstChoice(available: PiModel[], scope: Choice[], settings: SettingsManager): Choice | undefined {
  const candidates = scope.length > 0 ? scope : available.map((model) => ({ model }));
  const piers = candidates.find(({ model }) => model.provider === COMPATIBLE || model.provider === DEMO);
  const saved = `${settings.getDefaultProvider()}/${settings.getDefaultModel()}`;
  return piers ?? scope.find(({ model }) => nameOf(model) === saved) ?? scope[0];
}

export function nameOf(model: Pick<Model, "provider" | "id">): string {
  return `${model.provider}/${model.id}`;
}

export function describeModel(model: PiModel): Model {
  return {
    provider: model.provider,
    id: model.id,
    name: label(model.name ?? model.id),
    contextWindow: count(model.contextWindow),
    thinkingLevels: getSupportedThinkingLevels(model),
    ...(!(model.cost?.input > 0 || model.cost?.output > 0) && { unpriced: true }),
  };
}

async function canPiReadModelsFile(): Promise<boolean> {
  const trial = await ModelRuntime.create({ credentials: new InMemoryCredentialStore(), refreshOnCreate: false });
  // An error about the whole file names it first, as in "Failed to parse models.json". Others are about one provider.
  return !/^[\w ]+ models\.json/.test(trial.getError() ?? "");
}

/** An id can itself contain a slash, so a full name is tried before a bare id, and exact case before any case. */
function bestMatches(models: PiModel[], name: string): PiModel[] {
  const tests: ((model: PiModel) => boolean)[] = [
    (model) => nameOf(model) === name,
    (model) => nameOf(model).toLowerCase() === name.toLowerCase(),
    (model) => model.id.toLowerCase() === name.toLowerCase(),
  ];
  return tests.map((test) => models.filter(test)).find((matches) => matches.length > 0) ?? [];
}

function isReal(model: PiModel): boolean {
  return model.provider !== DEMO;
}
