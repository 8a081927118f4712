/** A server's chat channels: starts the plugins, and gives each conversation its session. */

import type { ChatLayer, Params, Result } from "../../protocol/commands.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Principal, tidyLabel } from "../access/principal.ts";
import type { ChatProfile } from "../agent/setup/options.ts";
import { type Arrival, type Caller, type ChatService, callerFor, type Services } from "../commands/caller.ts";
import { call } from "../commands/dispatch.ts";
import { hash } from "../common/bytes.ts";
import { settlesWithin } from "../common/clock.ts";
import { misconfigured, shuttingDown } from "../common/errors.ts";
import { KeyedQueue } from "../common/keyed-queue.ts";
import { type Change, type Chat, chatNeedsAttention, type SessionState } from "../common/state.ts";
import { LAST_SENDS_MS, Senders } from "../outbox/senders.ts";
import {
  type Deps,
  findSession,
  NO_HOOKS,
  planNew,
  type QueuePolicy,
  type Session,
  type SessionHooks,
  type Sessions,
  type StoredView,
} from "../session/index.ts";
import { type Keyed, UNKEYED } from "../store/receipts.ts";
import { profileOf } from "./agent/profile.ts";
import { ToolContext } from "./agent/tool-context.ts";
import { CHAT_TOOLS } from "./agent/tools.ts";
import { newChat, receive, retryStalled } from "./inbox.ts";
import { type Incoming, toIncoming } from "./incoming.ts";
import { checkOptions } from "./options.ts";
import { Outbox, redeliver } from "./outbox.ts";
import type { ChannelMessage, ChannelOptions, ChannelPlugin, Ingested } from "./plugin.ts";
import { find, type Kinds } from "./records.ts";
import { withReplies } from "./replies.ts";

const ID_PREFIX = "chat-";
/** When the server drains: how long the last messages get to come in. */
const LAST_ARRIVALS_MS = 1000;
const STOP_MS = 5000;

const CHAT_QUEUE: QueuePolicy = {
  // Each turn is one person's, and has that person's memory and rules.
  joinsFollowUps: false,
  // Nobody in a chat can resume a paused queue.
  pausesOnModelError: false,
};

const KINDS: Record<ChatLayer, keyof Kinds> = {
  messages: "message",
  replies: "reply",
  memory: "memory",
  rules: "rule",
  audit: "audit",
};

export class Channels implements Partial<SessionHooks>, ChatService {
  private readonly senders: Senders;
  private readonly outbox: Outbox;
  private readonly started: ChannelPlugin[] = [];
  private ready = false;
  /** Keeps incoming messages in order, with one queue for each session. */
  private readonly arrivals = new KeyedQueue();
  private accepting = true;

  private readonly sessions: Sessions;
  /** Messages come in with the owner's rights, since the plugin has already checked the caller's credentials. */
  private readonly caller: Caller;

  constructor(
    private readonly options: ChannelOptions,
    private readonly deps: Deps,
    services: Services,
  ) {
    this.caller = callerFor(services, new Principal());
    this.sessions = services.sessions;
    checkOptions(options);
    this.senders = new Senders(deps, "a conversation could not go on");
    this.outbox = new Outbox(options, deps, this.senders.stopping);
  }

  async start(): Promise<void> {
    const { deps } = this;
    const { cwd, model } = this.options;
    const badField = (name: string) => (error: unknown) =>
      Promise.reject(misconfigured(`Bad channels: ${name}. ${messageOf(error)}`));
    await deps.directories.resolve(cwd).catch(badField("cwd"));
    if (model !== undefined) await planNew(deps, { cwd, model }).catch(badField("model"));
    for (const plugin of this.options.plugins) {
      try {
        await plugin.start({ ingest: (message) => this.accept(plugin, message) });
      } catch (cause) {
        throw misconfigured(`The channel ${plugin.id} did not start: ${messageOf(cause)}`, cause);
      }
      this.started.push(plugin);
    }
    this.ready = true;
    for (const id of await deps.store.running()) this.attend(id);
  }

  /** Refuses further messages, and gives the messages already under way a moment to be stored. */
  async stopAccepting(): Promise<void> {
    this.accepting = false;
    await settlesWithin(this.deps.clock, LAST_ARRIVALS_MS, this.arrivals.settled());
  }

  /** Gives the session's last replies a moment to be sent. The session's next owner sends the rest. */
  async beforeRelease(session: string, deadline: Promise<void>): Promise<void> {
    const sent = this.senders.done(session);
    if (sent) await settlesWithin(this.deps.clock, LAST_SENDS_MS, Promise.race([sent, deadline]));
  }

  async stop(): Promise<void> {
    const { clock, log } = this.deps;
    this.senders.stop();
    const stops = this.started.splice(0).map(async (plugin) => plugin.stop());
    const logged = stops.map((stop) => stop.catch((err: unknown) => log.warn({ err }, "a channel failed to stop")));
    await settlesWithin(clock, STOP_MS, Promise.all([...logged, this.stopAccepting()]));
  }

  async receive(id: string, request: Parameters<Required<ChannelPlugin>["receive"]>[0]): Promise<object> {
    const plugin = this.options.plugins.find((candidate) => candidate.id === id);
    if (!plugin?.receive) throw new PierError("not_found", "There is nothing at this address.");
    if (!this.started.includes(plugin)) throw shuttingDown();
    return plugin.receive(request);
  }

  async ingest({ session: id, plugin, message }: Arrival<Incoming>): Promise<Ingested> {
    if (!(await this.deps.store.read(id))) await this.create(id, plugin, message);
    return this.sessions.use(id, (session) => receive(this.deps, session, this.options, plugin, message));
  }

  async profileFor(session: string): Promise<ChatProfile> {
    const chat = await this.sessions.use(session, ({ state }) => state.chat as Chat);
    const plugin = this.options.plugins.find(({ id }) => id === chat.plugin);
    return profileOf(this.options, new ToolContext(this.deps, this.sessions, session, plugin), chat);
  }

  queuePolicy(state: SessionState): QueuePolicy {
    return state.chat ? CHAT_QUEUE : NO_HOOKS.queuePolicy(state);
  }

  beforeCommit(before: StoredView, change: Change): Change | Promise<Change> {
    return before.state.chat ? withReplies(this.deps, before, change) : change;
  }

  stateChanged(session: string, state: SessionState): void {
    if (chatNeedsAttention(state)) this.attend(session);
  }

  /** Sends the conversation's waiting replies, and resumes its turn if that was interrupted. */
  private attend(id: string): void {
    if (!this.ready || !id.startsWith(ID_PREFIX)) return;
    this.senders.run(`${id} turn`, () => this.sessions.use(id, getGoing));
    this.senders.run(id, () => this.sessions.use(id, (session) => this.outbox.empty(session)));
  }

  async read({ session, layer, before }: Params<"readChat">): Promise<Result<"readChat">> {
    const { store } = this.deps;
    await findSession(store, session);
    const found = await find(store, { session, kind: KINDS[layer], before, limit: LIMITS.searchHits });
    return {
      records: found.map(({ value }) => ({ ...(value as object) })),
      next: found[LIMITS.searchHits - 1]?.sequence ?? null,
    };
  }

  /** Resolves with the revision that shows the change. */
  redeliver(id: string, command: Keyed): Promise<number> {
    return this.sessions.use(id, (session) => redeliver(this.deps, session, command).then(() => session.revision));
  }

  /** The messages of one conversation are handled in the order in which they are passed in. */
  private async accept(plugin: ChannelPlugin, given: ChannelMessage): Promise<Ingested> {
    if (!this.accepting) throw shuttingDown();
    const message = toIncoming(plugin, given, this.deps.clock.now());
    const { kind, id } = message.conversation;
    // The kind is part of the session's id, so that a group can never be given a direct chat's transcript.
    const session = ID_PREFIX + hash(JSON.stringify([plugin.id, kind, id]));
    // The message goes through the command table, so that it reaches whichever process owns the session.
    const arrival = { session, plugin: plugin.id, message };
    return this.arrivals.run(session, () => call(this.caller, "ingest", arrival) as Promise<Ingested>);
  }

  private async create(id: string, plugin: string, message: Incoming): Promise<void> {
    const { cwd, model, spendingCap = null } = this.options;
    const { conversation, sender } = message;
    const title = conversation.title || (conversation.kind === "direct" ? sender.displayName : conversation.id);
    const name = [...tidyLabel(`${title} (${plugin})`)].slice(0, LIMITS.nameLength).join("");
    const choices = { chat: newChat(plugin, message), allowedTools: Object.keys(CHAT_TOOLS), spendingCap };
    try {
      await this.sessions.create(UNKEYED, async (deps) => ({
        ...(await planNew(deps, { id, cwd, model, name })),
        choices,
      }));
    } catch (error) {
      // Another node may have made the session first.
      if (!(await this.deps.store.read(id))) throw error;
    }
  }
}

async function getGoing(session: Session): Promise<void> {
  if (!session.state.chat) return;
  await session.resumeUnattended(0);
  await session.admit(UNKEYED, retryStalled);
}
