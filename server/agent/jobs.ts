/** The work that needs pi and no loaded agent. */

import { setTimeout as delay } from "node:timers/promises";
import type { Model } from "../../protocol/snapshot.ts";
import type { NewEntry } from "../common/entries.ts";
import type { Handlers } from "../common/port/endpoint.ts";
import type { ModelSetupJobs } from "../common/port/model-setup.ts";
import type { AvailableModel, JobRequests } from "../common/port/to-agent.ts";
import type { AgentFactory } from "./factory.ts";
import { importHandlers } from "./import-jobs.ts";
import type { Host } from "./port/host.ts";
import { inquireIdle } from "./run/idle-rpc-queries.ts";
import type { Loaded } from "./setup/loader.ts";
import { describeModel, nameOf, type PiModel } from "./setup/models.ts";
import { callModel } from "./setup/relayed-models.ts";
import { loadSettings, rememberTrust, trustOf } from "./setup/settings.ts";
import { fork } from "./transcript/fork.ts";
import { toJson } from "./transcript/json.ts";
import type { ModelLookup } from "./transcript/outline.ts";

/** How long a list of models waits for fresh catalogues. After that it gives the saved ones. */
const CATALOGUE_WAIT_MS = 2000;

/** @param closed Resolves when the port has closed. */
export function jobHandlers(factory: AgentFactory, hostOf: () => Host, closed: Promise<void>): Handlers<JobRequests> {
  /** Sends a result's entries through the stream, and returns the result's other fields. */
  async function streamed<Result extends { entries: NewEntry[] }>(
    output: number,
    { entries, ...rest }: Result,
  ): Promise<Omit<Result, "entries">> {
    await hostOf().writeEntries(output, entries);
    return rest;
  }

  /** @param known A model that the catalogue may lack, because an extension provides it. */
  function lookUp(known?: Model | null): ModelLookup {
    return async (provider, id) =>
      known && known.provider === provider && known.id === id
        ? known
        : (await factory.catalogue()).describe(provider, id);
  }

  /** The code of these jobs is loaded only when somebody sets up models. */
  async function modelSetup(): Promise<Handlers<ModelSetupJobs>> {
    return (await import("./model-setup/jobs.ts")).modelSetupHandlers(factory, hostOf());
  }

  return {
    readModelSetup: async (...request) => (await modelSetup()).readModelSetup(...request),
    signIn: async (...request) => (await modelSetup()).signIn(...request),
    signOut: async (...request) => (await modelSetup()).signOut(...request),
    testEndpoint: async (...request) => (await modelSetup()).testEndpoint(...request),
    saveEndpoint: async (...request) => (await modelSetup()).saveEndpoint(...request),
    removeEndpoint: async (...request) => (await modelSetup()).removeEndpoint(...request),
    setDefaultModel: async (...request) => (await modelSetup()).setDefaultModel(...request),

    models: ({ project }) => factory.withModels(project, listModels),

    callModel: ({ call, events }, signal) =>
      factory.withModels(undefined, async ({ models }) => {
        await models.available();
        for await (const event of callModel(models.runtime, call, signal)) await hostOf().writeText(events, [event]);
      }),

    extensionErrors: ({ project }) => factory.withModels(project, async ({ extensionErrors }) => extensionErrors),

    draft: async ({ options, output }) => streamed(output, await factory.draft(options)),

    async fork({ session, facts, entries, point, name, output }) {
      const source = { session, facts, entries: hostOf().readEntries(entries) };
      return streamed(output, await fork(source, point, name, lookUp(facts.model)));
    },

    ...importHandlers(hostOf, lookUp, closed),

    async inquireIdle({ inquiry, answer, entries, trusted, ...stored }) {
      const { pieces, messageCount } = await inquireIdle(inquiry, {
        ...stored,
        entries: hostOf().readEntries(entries),
        settingsManager: factory.loader.settingsFor({ cwd: stored.session.cwd, trusted }),
        modelRuntime: (await factory.catalogue()).runtime,
      });
      await hostOf().writeText(answer, pieces);
      return { messageCount };
    },

    trust: (project) => trustOf(project.cwd, factory.loader.trustSource(project)),
    isTrusted: (project) => loadSettings(project.cwd, factory.loader.trustSource(project)).isProjectTrusted(),
    rememberTrust: (project) => rememberTrust(factory.loader.trustSource(project).project, project.trusted),
  };
}

/** The models in scope come first, in the order in which `enabledModels` names them. */
async function listModels({ models, services, needsExtensions }: Loaded): Promise<AvailableModel[]> {
  await Promise.race([models.refreshCatalogues(), delay(CATALOGUE_WAIT_MS, undefined, { ref: false })]);
  const available = await models.available();
  const scope = (await models.scope(services.settingsManager)).map(({ model }) => nameOf(model));
  const placeOf = (model: PiModel): number =>
    scope.includes(nameOf(model)) ? scope.indexOf(nameOf(model)) : scope.length;
  return available
    .toSorted((a, b) => placeOf(a) - placeOf(b))
    .map((model) => ({
      model: {
        ...describeModel(model),
        ...(scope.length > 0 && placeOf(model) === scope.length && { outOfScope: true }),
      },
      json: toJson(model),
      needsExtensions: needsExtensions(model.provider),
    }));
}
