/** Has pi load the user's set-up for one agent or one job: settings, models, extensions, skills and context files. */

import { isDeepStrictEqual } from "node:util";
import {
  type AgentSessionServices,
  createAgentSessionServices,
  getAgentDir,
  type InlineExtension,
  type SettingsManager,
} from "@earendil-works/pi-coding-agent";
import type { ExtensionError } from "../../../protocol/snapshot.ts";
import type { Project } from "../../common/port/project.ts";
import { projectPathOf } from "../../common/worktree-records.ts";
import { builtInExtensions } from "../patches/command-modules.ts";
import { withFreshModules } from "../patches/fresh-modules.ts";
import { extensionPaths } from "./extension-paths.ts";
import type { Models } from "./models.ts";
import { COMPATIBLE } from "./openai-compatible.ts";
import type { AgentOptions, PiOptions } from "./options.ts";
import { type Resources, resourcesFor } from "./resources.ts";
import { loadSettings, type TrustSource, withoutQuotedJson } from "./settings.ts";

/** Of pi's own extensions, only this one provides models. */
const LLAMA = "llama.cpp";

export interface Loaded {
  services: AgentSessionServices;
  models: Models;
  extensionErrors: ExtensionError[];
  /** Whether the provider is there, or has its credentials, only because of the user's extensions. */
  needsExtensions(provider: string): boolean;
}

export class Loader {
  /** Each flaw in the user's set-up is logged once, not once for each session. */
  private readonly warned = new Set<string>();

  constructor(private readonly options: AgentOptions) {}

  trustSource({ cwd, trusted }: Project): TrustSource {
    const { approve, dataDir } = this.options;
    return { override: trusted ?? (approve || undefined), project: projectPathOf(dataDir, cwd) };
  }

  settingsFor(project: Project): SettingsManager {
    return loadSettings(project.cwd, this.trustSource(project), this.options.pi);
  }

  /**
   * Loads the extensions so that they register their models, but does not start them. pi lists models the same way.
   * @param project If absent, only the global set-up is loaded.
   */
  loadForModels(models: Models, project = globalProject()): Promise<Loaded> {
    const llama = builtInExtensions.filter(({ name }) => name === LLAMA);
    return this.load(models, project, this.options.pi, llama);
  }

  /**
   * Everything is loaded anew each time. With a shared loader, extensions would act on the wrong session.
   * @param own The extensions that come from pi or from Pier.
   */
  async load(models: Models, project: Project, pi: PiOptions, own: InlineExtension[]): Promise<Loaded> {
    const { cwd } = project;
    const { runtime } = models;
    const settingsManager = this.settingsFor(project);
    const resources = resourcesFor(pi, own);
    const create = (resourceLoaderOptions: Resources): Promise<AgentSessionServices> =>
      createAgentSessionServices({ cwd, settingsManager, modelRuntime: runtime, resourceLoaderOptions });

    const environment = { ...process.env };
    const services = this.options.withoutUserExtensions
      ? await create({ ...resources, ...(await onlyOwn(own, cwd, settingsManager, pi)) })
      : await withFreshModules(() => create(resources));

    const extensionErrors = errorsOf(services);
    const setsVariables = !isDeepStrictEqual(environment, { ...process.env });
    const added = runtime.getRegisteredProviderIds().filter((id) => ![COMPATIBLE, LLAMA].includes(id));
    this.options.onExtensionsLoaded?.(setsVariables || added.length > 0 || extensionErrors.length > 0);

    const flaws = [
      ...settingsManager.drainErrors().map(({ scope, error }) => `pi's ${scope} settings.json: ${error.message}`),
      ...services.resourceLoader.getExtensions().errors.map(({ path, error }) => `${path}: ${error}`),
      ...services.diagnostics.map(({ message }) => withoutQuotedJson(message)),
    ];
    for (const flaw of flaws) this.warnOnce(cwd, flaw);
    return { services, models, extensionErrors, needsExtensions: (id) => setsVariables || added.includes(id) };
  }

  warnOnce(cwd: string, flaw: string): void {
    if (!this.warned.has(flaw)) this.options.log.warn({ cwd }, flaw);
    this.warned.add(flaw);
  }
}

export function globalProject(): Project {
  return { cwd: getAgentDir(), trusted: false };
}

/** The failures at which pi's command would stop. */
export function errorsOf({
  resourceLoader,
  diagnostics = [],
}: Pick<AgentSessionServices, "resourceLoader"> & Partial<AgentSessionServices>): ExtensionError[] {
  const badProviders = diagnostics
    .filter(({ type }) => type === "error")
    .map(({ message }) => ({ path: "A provider", error: message }));
  return [...resourceLoader.getExtensions().errors, ...badProviders].map(({ path, error }) => ({
    path,
    error: String(error),
  }));
}

/** `noExtensions` turns pi's own extensions off too, so those that the settings leave on are named again. */
async function onlyOwn(
  own: InlineExtension[],
  cwd: string,
  settings: SettingsManager,
  pi: PiOptions,
): Promise<Resources> {
  const { builtIn } = await extensionPaths(cwd, settings, pi);
  const offered = own.map(({ name }) => `builtin:${name}`);
  return { noExtensions: true, additionalExtensionPaths: builtIn.filter((path) => offered.includes(path)) };
}
