/** The models that sessions can use: pi's, the OpenAI-compatible endpoint, and failing both the demo. */

import { statSync } from "node:fs";
import { join } from "node:path";
import { type Api, getSupportedThinkingLevels, type Model as PiModelOf } from "@earendil-works/pi-ai";
import { getAgentDir, ModelRuntime } from "@earendil-works/pi-coding-agent";
import { PierError } from "../../protocol/errors.ts";
import type { Model } from "../../protocol/snapshot.ts";
import type { Endpoint } from "../options.ts";
import { label } from "./blocks.ts";
import { COMPATIBLE, compatibleProvider } from "./compatible.ts";
import { DEMO, demoProvider } from "./demo.ts";
import { brokenSetUp } from "./settings.ts";
import { count } from "./usage.ts";

export type PiModel = PiModelOf<Api>;

/** How many models an error message offers. */
const SUGGESTIONS = 8;
/** Credentials can also come from commands and from other files, whose changes are not seen. */
const FRESH_MS = 5000;

export class Models {
  /** The state of the user's files at the last refresh, and its time. */
  private refreshed: { files: string; at: number } | undefined;

  private constructor(readonly runtime: ModelRuntime) {}

  /**
   * The runtime, for loading a session's resources. pi refreshes every provider each time that it does so, which is
   * most of the cost of waking an agent. Through this it does so only if something may have changed.
   */
  get forLoading(): ModelRuntime {
    const refresh = async (...options: Parameters<ModelRuntime["refresh"]>): Promise<void> => {
      if (this.isFresh()) return;
      const before = { files: stateOfFiles(), at: performance.now() };
      await this.runtime.refresh(...options);
      this.refreshed = before;
    };
    return new Proxy(this.runtime, {
      get: (runtime, name) => {
        if (String(name).startsWith("register")) this.refreshed = undefined;
        const member: unknown = Reflect.get(runtime, name);
        return name === "refresh" ? refresh : typeof member === "function" ? member.bind(runtime) : member;
      },
    });
  }

  static async create(endpoint: Endpoint | undefined, given: ModelRuntime | undefined): Promise<Models> {
    const runtime = given ?? (await ModelRuntime.create());
    if (endpoint) runtime.registerNativeProvider(compatibleProvider(endpoint));
    runtime.registerNativeProvider(demoProvider());
    return new Models(runtime);
  }

  /** The models that have credentials. The demo is among them only while it is the only one. */
  async available(): Promise<PiModel[]> {
    const all = this.isFresh()
      ? this.runtime.getAvailableSnapshot()
      : await this.runtime.getAvailable().catch((error: unknown) => Promise.reject(brokenSetUp("auth.json", error)));
    const real = all.filter((model) => model.provider !== DEMO);
    return real.length > 0 ? real : [...all];
  }

  /** A model that a session file names, which this server need not know. */
  describe(provider: string, id: string): Model {
    const known = this.runtime.getModel(provider, id);
    if (known) return describeModel(known);
    return { provider: label(provider), id: label(id), name: label(id), contextWindow: 0, thinkingLevels: [] };
  }

  async find(name: string): Promise<PiModel> {
    const available = await this.available();
    const matches = bestMatches(available, name.trim());
    const [model] = matches;
    if (model && matches.length === 1) return model;

    const candidates = model ? matches : available;
    const offer = candidates.slice(0, SUGGESTIONS).map(nameOf).join(", ");
    const problem = model ? "is the id of several models" : "is not a model that this server has credentials for";
    const advice = `Use ${candidates.length > SUGGESTIONS ? "one such as" : "one of"}: ${offer}.`;
    throw new PierError("unknown_model", `${JSON.stringify(name)} ${problem}. ${advice}`);
  }

  private isFresh(): boolean {
    const { refreshed } = this;
    if (!refreshed || this.runtime.getError()) return false;
    return performance.now() - refreshed.at < FRESH_MS && refreshed.files === stateOfFiles();
  }
}

function stateOfFiles(): string {
  const stats = ["models.json", "auth.json"].map((name) =>
    statSync(join(getAgentDir(), name), { throwIfNoEntry: false }),
  );
  return stats.map((file) => `${file?.mtimeMs} ${file?.size}`).join();
}

/** The endpoint, if one is set, is the default. Otherwise pi chooses. */
export function defaultAmong(available: PiModel[]): PiModel | undefined {
  return available.find((model) => model.provider === COMPATIBLE || model.provider === DEMO);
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
  };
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
