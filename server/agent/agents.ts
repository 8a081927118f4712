/** Builds pi's sessions from what the user has set up and from what the store holds. */

import {
  type AgentSession,
  type AgentSessionServices,
  createAgentSession,
  createAgentSessionFromServices,
  createAgentSessionServices,
  DefaultResourceLoader,
  getAgentDir,
  initTheme,
  SessionManager,
} from "@earendil-works/pi-coding-agent";
import type { Model, Trust } from "../../protocol/snapshot.ts";
import type { Endpoint } from "../options.ts";
import type {
  Agent,
  AgentHost,
  Agents,
  Amendment,
  Draft,
  DraftOptions,
  ForkPoint,
  ForkSource,
  Inquiry,
  SessionFile,
} from "../session/agent.ts";
import type { Log } from "../session/environment.ts";
import type { Change, Chat, Facts, NewSession, OpenCall, SessionState } from "../store/store.ts";
import { approvalGate, assertGated } from "./approvals.ts";
import { DEMO } from "./demo.ts";
import { amend, NO_FACTS } from "./entries.ts";
import { fork } from "./fork.ts";
import { withFreshModules } from "./fresh-modules.ts";
import { renderHtml } from "./html.ts";
import { inquire, tune } from "./inquiries.ts";
import { Journal } from "./journal.ts";
import { toJson } from "./json.ts";
import { merge } from "./merge.ts";
import { defaultAmong, describeModel, Models, nameOf, type PiModel } from "./models.ts";
import type { ChatProfile, PiOptions } from "./options.ts";
import { PiAgent, setThinkingLevel } from "./pi-agent.ts";
import { builtIns, optionsForChat, resourcesFor, toolsFor } from "./resources.ts";
import { restore, unrecorded } from "./restoring.ts";
import { parseSessionFile } from "./session-file.ts";
import { loadSettings, rememberTrust, trustOf } from "./settings.ts";

export interface AgentOptions {
  endpoint: Endpoint | undefined;
  pi: PiOptions;
  /** Trust every project's `.pi/`. */
  approve: boolean;
  log: Log;
  /** Undefined on a server with no channels, where a conversation that is opened has no tools at all. */
  profileFor(session: string, chat: Chat): Promise<ChatProfile> | undefined;
}

export class PiAgents implements Agents {
  /** Each flaw in the user's set-up is logged once, not once for each session. */
  private readonly warned = new Set<string>();

  private constructor(
    private readonly catalogue: Models,
    private readonly options: AgentOptions,
  ) {}

  static async create(options: AgentOptions): Promise<PiAgents> {
    // Extensions that colour their text throw without a theme.
    initTheme();
    return new PiAgents(await Models.create(options.endpoint, options.pi.modelRuntime), options);
  }

  async models(): Promise<Model[]> {
    return (await this.freshModels()).map(describeModel);
  }

  async piModels(): ReturnType<Agents["piModels"]> {
    const models = await this.freshModels();
    return models.map((model) => ({ json: toJson(model), thinkingLevels: describeModel(model).thinkingLevels }));
  }

  /** Loads the extensions, for their models, and does not start them: pi does the same to list models. */
  async draft({ id, cwd, name, model, thinkingLevel }: DraftOptions): Promise<Draft> {
    const services = await this.services(cwd, null);
    const manager = SessionManager.inMemory(cwd, id === undefined ? undefined : { id });
    const chosen = model === undefined ? undefined : await this.catalogue.find(model);
    const session = await this.assemble(services, manager, chosen);
    try {
      if (thinkingLevel) setThinkingLevel(session, thinkingLevel);
      if (name) manager.appendSessionInfo(name);
      const { state, entries = [] } = new Journal(session, NO_FACTS, 0).drain();
      const header = toJson(manager.getHeader());
      const drafted = { id: manager.getSessionId(), cwd, header, createdAt: Date.now() };
      return { session: drafted, facts: { ...NO_FACTS, ...state }, entries };
    } finally {
      session.dispose();
    }
  }

  fork(source: ForkSource, point: ForkPoint, name: string | null): Promise<Draft> {
    return fork(source, point, name, (provider, model) => this.catalogue.describe(provider, model));
  }

  trust(cwd: string, answer: boolean | null): Trust | null {
    return trustOf(cwd, this.overrule(answer));
  }

  rememberTrust(cwd: string, trusted: boolean): void {
    rememberTrust(cwd, trusted);
  }

  async open(
    stored: NewSession,
    facts: SessionState,
    batches: AsyncIterable<string[]>,
    host: AgentHost,
  ): Promise<Agent> {
    const manager = await restore(stored, facts.leaf, batches);
    const storedEntries = manager.getEntryCount();
    const pi = facts.chat ? await this.chatOptions(stored.id, facts.chat) : this.options.pi;
    const own = [...(facts.chat ? [] : builtIns()), approvalGate(host)];
    const services = await this.services(stored.cwd, facts.chat ? false : facts.trusted, resourcesFor(pi, own));

    const wanted = facts.model && nameOf(facts.model);
    const model = (await this.catalogue.available()).find((candidate) => nameOf(candidate) === wanted);
    const assemble = (): Promise<AgentSession> => this.assemble(services, manager, model, facts.thinkingLevel, pi);
    const session = await (model ? unrecorded(manager, assemble) : assemble());
    assertGated(session);
    tune(session, facts.tuning);
    const journal = new Journal(session, facts, storedEntries);
    const agent = new PiAgent(session, journal, host, this.catalogue, this.options.log);

    if (wanted && !model && session.model) {
      manager.appendModelChange(session.model.provider, session.model.id);
      const text = `${wanted} is not available here, so the session now uses ${nameOf(session.model)}.`;
      agent.amend({ type: "notice", code: "model_changed", text });
    }
    return agent;
  }

  async inquire(
    stored: NewSession,
    state: SessionState,
    batches: AsyncIterable<string[]>,
    inquiry: Inquiry,
  ): Promise<string> {
    const sessionManager = await restore(stored, state.leaf, batches);
    const { model, thinkingLevel, tuning } = state;
    const { runtime: modelRuntime } = this.catalogue;
    const settingsManager = loadSettings(stored.cwd, this.overrule(state.trusted), this.options.pi);
    // It is never made to load anything.
    const resourceLoader = new DefaultResourceLoader({ cwd: stored.cwd, agentDir: getAgentDir(), settingsManager });
    const parts = { cwd: stored.cwd, sessionManager, settingsManager, modelRuntime, resourceLoader, thinkingLevel };
    const known = modelRuntime.getModel(model?.provider ?? "", model?.id ?? "");
    const { session } = await unrecorded(sessionManager, () => createAgentSession({ ...parts, model: known }));
    try {
      tune(session, tuning);
      return inquire(session, inquiry);
    } finally {
      session.dispose();
    }
  }

  amend(facts: Facts, calls: OpenCall[], amendments: Amendment[]): Change {
    return amend(facts, calls, amendments);
  }

  async readFile(bytes: AsyncIterable<Uint8Array>): Promise<SessionFile> {
    const file = await parseSessionFile(bytes);
    const { id, cwd, timestamp } = file.header;
    const lookUp = (provider: string, model: string): Model => this.catalogue.describe(provider, model);
    return {
      session: { id, cwd, header: toJson(file.header), createdAt: Date.parse(timestamp) || Date.now() },
      warnings: file.warnings,
      beyond: (stored) => merge(file, stored?.facts ?? NO_FACTS, stored?.entries ?? [], lookUp),
    };
  }

  renderHtml(jsonl: AsyncIterable<string>): Promise<Uint8Array> {
    return renderHtml(jsonl);
  }

  private async chatOptions(session: string, chat: Chat): Promise<PiOptions> {
    // Its model may be one that the user's extensions provide.
    await this.freshModels();
    return optionsForChat((await this.options.profileFor(session, chat)) ?? { tools: [] });
  }

  /** Reads models.json again, and lets the user's global extensions register their providers. */
  private async freshModels(): Promise<PiModel[]> {
    await this.services(getAgentDir(), false);
    return this.catalogue.available();
  }

  /** Undefined leaves trust to what the user has decided in pi. */
  private overrule(answer: boolean | null): boolean | undefined {
    return answer ?? (this.options.approve || undefined);
  }

  /** Settings and resources, all new for each session: with a shared loader, extensions act on the wrong one. */
  private async services(
    cwd: string,
    trusted: boolean | null,
    resourceLoaderOptions = resourcesFor(this.options.pi, []),
  ): Promise<AgentSessionServices> {
    const settingsManager = loadSettings(cwd, this.overrule(trusted), this.options.pi);
    const services = await withFreshModules(() =>
      createAgentSessionServices({
        cwd,
        settingsManager,
        modelRuntime: this.catalogue.forLoading,
        resourceLoaderOptions,
      }),
    );
    const flaws = [
      ...settingsManager.drainErrors().map(({ scope, error }) => `pi's ${scope} settings.json: ${error.message}`),
      ...services.resourceLoader.getExtensions().errors.map(({ path, error }) => `${path}: ${error}`),
      ...services.diagnostics.map(({ message }) => message),
    ];
    for (const flaw of flaws) this.warnOnce(cwd, flaw);
    return { ...services, modelRuntime: this.catalogue.runtime };
  }

  private warnOnce(cwd: string, flaw: string): void {
    if (!this.warned.has(flaw)) this.options.log.warn({ cwd }, flaw);
    this.warned.add(flaw);
  }

  private async assemble(
    services: AgentSessionServices,
    sessionManager: SessionManager,
    chosen: PiModel | undefined,
    thinkingLevel?: Facts["thinkingLevel"],
    pi = this.options.pi,
  ): Promise<AgentSession> {
    const available = await this.catalogue.available();
    const model = chosen ?? defaultAmong(available);
    // The demo calls `ls`, which pi leaves off by default.
    const tools = toolsFor(pi) ?? (model?.provider === DEMO ? ["+ls"] : undefined);
    const customTools = pi.customTools?.slice();
    const { session } = await createAgentSessionFromServices({
      services,
      sessionManager,
      model,
      thinkingLevel,
      tools,
      customTools,
    });

    // Not an error, since an extension or an MCP server may add it later.
    const unknown = pi.tools?.filter((name) => /^\w+$/.test(name) && !session.getToolDefinition(name));
    for (const name of unknown ?? []) this.warnOnce(services.cwd, `tools names ${name}, and there is no such tool yet`);

    // To pi the demo is a model like any other, so it may have chosen it over a real one.
    const [first] = available;
    if (first && first.provider !== DEMO && session.model?.provider === DEMO) await session.setModel(first);
    return session;
  }
}
