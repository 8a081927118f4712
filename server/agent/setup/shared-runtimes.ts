/**
 * Lets the agents of a shared worker use one model runtime. Building one is much of the cost of loading an agent.
 *
 * Agents share a runtime only if they have the same providers and the same version of models.json. An agent that reads a
 * changed file moves to another runtime, so the models never change under the agents that have not read it.
 *
 * It is safe only without the user's extensions. Providers with the same id are taken to be alike, and any change to the
 * runtime other than `registerNativeProvider` would reach every agent.
 */

import { isDeepStrictEqual } from "node:util";
import type { Provider } from "@earendil-works/pi-ai";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { OFFLINE, registerWithoutRefresh } from "../patches/fewer-refreshes.ts";
import { checkInOrder } from "../patches/ordered-checks.ts";
import { versionOf } from "./pi-files.ts";

type Refresh = ModelRuntime["refresh"];

/** How long a refresh serves other agents too. Credentials also come from commands and files that Pier does not know. */
const FRESH_MS = 5000;

interface Shared {
  key: string;
  runtime: Promise<ModelRuntime>;
  /** How many agents have used the runtime, and are still loaded. */
  users: number;
  lastRefresh?: { result: ReturnType<Refresh>; files: string; at: number };
}

export class SharedRuntimes {
  private readonly byKey = new Map<string, Shared>();

  constructor(private readonly create: () => Promise<ModelRuntime>) {}

  /** What one agent gives to pi as its runtime. Until its first refresh it can only take providers, as pi loads them. */
  forAgent(): ModelRuntime {
    const providers = new Map<string, Provider>();
    /** A request may still be under way in a runtime that the agent has left, so each is kept until the agent ends. */
    const used = new Set<Shared>();
    let current: ModelRuntime | undefined;
    let newest: Shared | undefined;
    let disposed = false;

    const overrides: Pick<ModelRuntime, "registerNativeProvider" | "refresh" | "dispose"> = {
      registerNativeProvider: (provider) => void providers.set(provider.id, provider),
      refresh: async (options) => {
        if (disposed) return { aborted: true, errors: new Map() };
        const shared = this.sharedFor([...providers.values()]);
        newest = shared;
        if (!used.has(shared)) shared.users++;
        used.add(shared);
        const result = await refreshUnlessFresh(shared, options);
        const runtime = await shared.runtime;
        // A refresh over the network can end long after a later one, and must not take the agent back.
        if (newest === shared) current = runtime;
        return result;
      },
      dispose: async () => {
        disposed = true;
        const releasing = [...used].map((shared) => this.release(shared));
        used.clear();
        await Promise.all(releasing);
      },
    };
    return new Proxy(overrides as ModelRuntime, {
      get(_, name): unknown {
        const owner = Object.hasOwn(overrides, name) || !current ? overrides : current;
        const member: unknown = Reflect.get(owner, name);
        return typeof member === "function" ? member.bind(owner) : member;
      },
    });
  }

  private sharedFor(providers: Provider[]): Shared {
    const key = [versionOf("models.json"), ...providers.map(({ id }) => id)].join("\n");
    const known = this.byKey.get(key);
    if (known) return known;

    const shared = { key, runtime: this.build(providers), users: 0 };
    this.byKey.set(key, shared);
    shared.runtime.catch(() => this.forget(shared));
    return shared;
  }

  private async build(providers: Provider[]): Promise<ModelRuntime> {
    const runtime = await this.create();
    checkInOrder(runtime);
    for (const provider of providers) registerWithoutRefresh(runtime, provider);
    return runtime;
  }

  private forget(shared: Shared): void {
    if (this.byKey.get(shared.key) === shared) this.byKey.delete(shared.key);
  }

  private async release(shared: Shared): Promise<void> {
    const isLast = --shared.users === 0;
    if (isLast) this.forget(shared);
    const runtime = await shared.runtime;
    await (isLast ? runtime.dispose() : runtime.settleCredentialWrites());
  }
}

async function refreshUnlessFresh(shared: Shared, options: Parameters<Refresh>[0]): ReturnType<Refresh> {
  const runtime = await shared.runtime;
  if (!isDeepStrictEqual(options, OFFLINE)) return runtime.refresh(options);

  const files = ["auth.json", "models-store.json"].map(versionOf).join("\n");
  const last = shared.lastRefresh;
  if (last?.files === files && performance.now() - last.at < FRESH_MS) return last.result;
  shared.lastRefresh = { result: runtime.refresh(options), files, at: performance.now() };
  return shared.lastRefresh.result;
}
