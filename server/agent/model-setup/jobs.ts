/** The jobs that read and change pi's providers, endpoints and default model. */

import { misconfigured } from "../../common/errors.ts";
import type { Handlers } from "../../common/port/endpoint.ts";
import type { ModelSetupJobs } from "../../common/port/model-setup.ts";
import type { Host } from "../port/host.ts";
import type { Loaded } from "../setup/loader.ts";
import type { AgentOptions } from "../setup/options.ts";
import { removeCredential } from "./credentials.ts";
import { setDefaultModel } from "./default-model.ts";
import { testEndpoint } from "./endpoint-test.ts";
import { removeEndpoint, saveEndpoint } from "./endpoints.ts";
import { signIn } from "./sign-in.ts";
import { describeSetup, HOST_OWNS_MODELS } from "./view.ts";

/** The part of the agent factory that these jobs use. */
interface ModelSource {
  options: AgentOptions;
  withModels<Value>(project: undefined, use: (loaded: Loaded) => Promise<Value>): Promise<Value>;
}

export function modelSetupHandlers(source: ModelSource, host: Host): Handlers<ModelSetupJobs> {
  /** A host's runtime may keep its credentials anywhere, and may never read the files that would be written. */
  async function unlessReadOnly<Value>(work: (loaded: Loaded) => Promise<Value>): Promise<Value> {
    if (source.options.pi.modelRuntime) throw misconfigured(HOST_OWNS_MODELS);
    return source.withModels(undefined, work);
  }

  return {
    readModelSetup: () => source.withModels(undefined, ({ models }) => describeSetup(models.runtime, source.options)),
    signIn: (params, signal) => unlessReadOnly(({ models }) => signIn(models.runtime, params, host, signal)),
    signOut: ({ provider }) => unlessReadOnly(() => removeCredential(provider)),
    testEndpoint: (test) => unlessReadOnly(({ models }) => testEndpoint(models.runtime, test)),
    saveEndpoint: (change) => unlessReadOnly(({ models }) => saveEndpoint(models.runtime, change)),
    removeEndpoint: ({ id }) => unlessReadOnly(() => removeEndpoint(id)),
    setDefaultModel: ({ model }) => unlessReadOnly((loaded) => setDefaultModel(loaded, model)),
  };
}
