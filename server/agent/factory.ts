/** Builds pi's sessions from what the user has set up and from what the store holds. */

import {
  type AgentSession,
  createAgentSessionFromServices,
  createAgentSessionServices,
  initTheme,
  SessionManager,
} from "@earendil-works/pi-coding-agent";
import type { Facts } from "../common/entries.ts";
import { NO_FACTS } from "../common/entries.ts";
import type { Project } from "../common/port/project.ts";
import type { Draft, DraftOptions, Opening } from "../common/port/to-agent.ts";
import { approvalGate, assertGated } from "./extensions/approvals.ts";
import { childPiAdvice } from "./extensions/child-pi.ts";
import { builtInExtensions } from "./patches/command-modules.ts";
import { readOutputBeforeExit } from "./patches/late-exit.ts";
import { giveSessionFile } from "./patches/session-file.ts";
import { unrecorded } from "./patches/unrecorded.ts";
import type { Host } from "./port/host.ts";
import { PendingChanges } from "./run/pending-changes.ts";
import { PiAgent, setThinkingLevel } from "./run/pi-agent.ts";
import { restore } from "./run/restore.ts";
import { tune } from "./run/rpc-queries.ts";
import { WorkingCopy } from "./run/working-copy.ts";
import { DEMO } from "./setup/demo.ts";
import { type Loaded, Loader } from "./setup/loader.ts";
import { type Choice, createRuntime, firstChoice, Models, nameOf } from "./setup/models.ts";
import type { AgentOptions, PiOptions } from "./setup/options.ts";
import { NO_RESOURCES, optionsForChat, toolsFor } from "./setup/resources.ts";
import { SharedRuntimes } from "./setup/shared-runtimes.ts";
import { toJson } from "./transcript/json.ts";

/** How long the models that describe stored sessions are kept, before their files are read again. */
const CATALOGUE_FRESH_MS = 5000;

/** Agents whose extensions add no provider fetch the same catalogues, so one of them in this time is enough. */
const CATALOGUE_FETCH_MS = 60_000;

export class AgentFactory {
  readonly loader: Loader;
  /** The open agents, by session id. An extension that makes a session finds the new session's agent here. */
  private readonly agents = new Map<string, PiAgent>();
  /** Each may be in the middle of refreshing a token. */
  private readonly inUse = new Set<Models>();
  private readonly runtimes = new SharedRuntimes(() => createRuntime(this.options.endpoint));
  private cached: { catalogue: Promise<Models>; at: number } | undefined;
  private cataloguesFetchedAt = Number.NEGATIVE_INFINITY;

  constructor(readonly options: AgentOptions) {
    // Extensions that colour their text throw without a theme.
    initTheme();
    readOutputBeforeExit();
    this.loader = new Loader(options);
  }

  /** The models that are known without any extension. They only describe stored sessions, and are never called. */
  catalogue(): Promise<Models> {
    if (!this.cached || performance.now() - this.cached.at > CATALOGUE_FRESH_MS) {
      const catalogue = Models.create(this.options).then(async (models) => {
        await models.reread();
        // This adds the demo if there is no other model. A broken auth.json is reported when an agent loads.
        await models.available().catch(() => {});
        return models;
      });
      this.cached = { catalogue, at: performance.now() };
    }
    return this.cached.catalogue;
  }

  /** Runs `use` with the models that a session of `project` would have. */
  async withModels<Value>(project: Project | undefined, use: (loaded: Loaded) => Promise<Value>): Promise<Value> {
    const models = await this.newModels();
    try {
      return await use(await this.loader.loadForModels(models, project));
    } finally {
      void this.release(models);
    }
  }

  draft({ id, cwd, name, model, thinkingLevel }: DraftOptions): Promise<Draft> {
    return this.withModels({ cwd, trusted: null }, async (loaded) => {
      const manager = SessionManager.inMemory(cwd, id === undefined ? undefined : { id });
      const choice = model === undefined ? undefined : await loaded.models.find(model);
      const session = await this.assemble(loaded, manager, this.options.pi, choice);
      try {
        if (thinkingLevel) setThinkingLevel(session, thinkingLevel);
        if (name) manager.appendSessionInfo(name);
        const { state, entries = [] } = new PendingChanges(session, NO_FACTS, 0).take();
        const header = toJson(manager.getHeader());
        const drafted = { id: manager.getSessionId(), cwd, header, createdAt: Date.now() };
        return { session: drafted, facts: { ...NO_FACTS, ...state }, entries, preview: null };
      } finally {
        session.dispose();
      }
    });
  }

  async open(opening: Opening, host: Host): Promise<PiAgent> {
    const models = await this.modelsForAgent(host);
    try {
      return await this.build(opening, host, models);
    } catch (error) {
      void this.release(models);
      throw error;
    }
  }

  /** Resolves when every token that is being refreshed has been saved. No agent can use a model after this. */
  async close(): Promise<void> {
    await Promise.allSettled([...this.inUse].map((models) => models.dispose()));
  }

  private async build(opening: Opening, host: Host, models: Models): Promise<PiAgent> {
    const { facts, tuning, chat, trusted } = opening;
    const manager = await this.restore(opening, host);
    const storedEntries = manager.getEntryCount();
    const pi = chat ? await this.chatOptions(opening.session.id, models) : this.options.pi;
    const project = { cwd: opening.session.cwd, trusted: chat ? false : trusted };
    const own = chat ? [] : [...builtInExtensions, ...childPiAdvice(this.options)];
    const loaded = await this.loader.load(models, project, pi, [...own, approvalGate(host)]);
    assertGated(loaded.services);
    // The server's extensions have registered their providers here too, where those have no key and no network.
    if (this.options.sandboxed) await models.reread();
    host.send({ type: "extensionsLoaded", errors: loaded.extensionErrors });

    const wanted = facts.model && nameOf(facts.model);
    const model = (await models.availableAsRefreshed()).find((candidate) => nameOf(candidate) === wanted);
    const assemble = (): Promise<AgentSession> =>
      this.assemble(loaded, manager, pi, model && { model }, facts.thinkingLevel);
    const session = await (model ? unrecorded(manager, assemble) : assemble());
    tune(session, tuning);
    const { log, dataDir, ownWorker } = this.options;
    const surroundings = {
      models,
      agents: this.agents,
      log,
      dataDir,
      ownWorker,
      chooseDefault: () => this.chooseDefault(loaded, project),
      started: () => void this.fetchCatalogues(loaded),
      closed: () => void this.release(models),
    };
    const agent = new PiAgent(session, new PendingChanges(session, facts, storedEntries), host, surroundings);

    if (wanted && !model && session.model) {
      manager.appendModelChange(session.model.provider, session.model.id);
      const text = `${wanted} is not available here, so the session now uses ${nameOf(session.model)}.`;
      agent.appendEntry({ type: "notice", code: "model_changed", text });
    }
    return agent;
  }

  /** pi saves what it fetches, and the agents that load later read that. */
  private async fetchCatalogues({ models, needsExtensions }: Loaded): Promise<void> {
    const isRecent = performance.now() - this.cataloguesFetchedAt < CATALOGUE_FETCH_MS;
    if (isRecent && !models.runtime.getRegisteredProviderIds().some(needsExtensions)) return;
    this.cataloguesFetchedAt = performance.now();
    if (!(await models.refreshCatalogues())) this.cataloguesFetchedAt = Number.NEGATIVE_INFINITY;
  }

  /** pi makes its choice only as it builds a session, so this builds one with no extensions and discards it. */
  private async chooseDefault(loaded: Loaded, project: Project): Promise<Choice | undefined> {
    const services = await createAgentSessionServices({
      cwd: project.cwd,
      settingsManager: this.loader.settingsFor(project),
      modelRuntime: loaded.models.runtime,
      resourceLoaderOptions: NO_RESOURCES,
    });
    const session = await this.assemble({ ...loaded, services }, SessionManager.inMemory(project.cwd), {}, undefined);
    const { model, thinkingLevel } = session;
    session.dispose();
    return model && { model, thinkingLevel };
  }

  private async restore({ session, facts, entries }: Opening, host: Host): Promise<SessionManager> {
    const { ownWorker, log } = this.options;
    if (!ownWorker) return restore(session, facts.leaf, host.readEntries(entries));

    const copy = new WorkingCopy(ownWorker.workingCopyOf(session.id), log);
    const manager = await restore(session, facts.leaf, copy.copying(session, host.readEntries(entries)));
    giveSessionFile(manager, copy);
    return manager;
  }

  private async chatOptions(session: string, models: Models): Promise<PiOptions> {
    // The conversation gets none of the user's extensions, but its model may come from one.
    if (!this.options.relay) await this.loader.loadForModels(models);
    return optionsForChat((await this.options.profileFor?.(session)) ?? { tools: [] });
  }

  /** @param level The level of a stored session, which wins over any that the settings give the model. */
  private async assemble(
    { services, models }: Loaded,
    sessionManager: SessionManager,
    pi: PiOptions,
    chosen: Choice | undefined,
    level?: Facts["thinkingLevel"],
  ): Promise<AgentSession> {
    const { settingsManager } = services;
    const scopedModels = await models.scope(settingsManager);
    const choice = chosen ?? firstChoice(await models.availableAsRefreshed(), scopedModels, settingsManager);
    // The demo calls `ls`, which pi leaves off by default.
    const tools = toolsFor(pi) ?? (choice?.model.provider === DEMO ? ["+ls"] : undefined);
    const { session } = await createAgentSessionFromServices({
      services,
      sessionManager,
      model: choice?.model,
      thinkingLevel: level ?? choice?.thinkingLevel,
      scopedModels,
      tools,
      customTools: pi.customTools?.slice(),
    });

    // An unknown tool is only a warning, since an extension or an MCP server may add the tool later.
    const unknown = pi.tools?.filter((name) => /^\w+$/.test(name) && !session.getToolDefinition(name)) ?? [];
    for (const name of unknown)
      this.loader.warnOnce(services.cwd, `tools names ${name}, and there is no such tool yet`);

    // A host's runtime keeps the demo once it has needed it, and pi may then choose the demo over a real model.
    const [first] = !choice && session.model?.provider === DEMO ? await models.available() : [];
    if (first) await session.setModel(first);
    return session;
  }

  private async modelsForAgent(host: Host): Promise<Models> {
    const { sandboxed, withoutUserExtensions, relay } = this.options;
    if (sandboxed) return this.newModels(host.relay);
    // The user's extensions change a runtime, and a relay supplies its own providers, so neither can use a shared one.
    if (relay || !withoutUserExtensions) return this.newModels();
    const models = Models.sharing(this.runtimes);
    this.inUse.add(models);
    return models;
  }

  private async newModels(relay = this.options.relay): Promise<Models> {
    const models = await Models.create({ ...this.options, ...(relay && { relay }) });
    this.inUse.add(models);
    return models;
  }

  private async release(models: Models): Promise<void> {
    await models.dispose().catch(() => {});
    this.inUse.delete(models);
  }
}
