/** A server's chat channels: starts the plugins, and gives each conversation its session. */

import { setMaxListeners } from "node:events";
import type { ChatLayer, Params, Result } from "../../protocol/commands.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { tidyLabel } from "../access/pass.ts";
import { hash } from "../agent/blocks.ts";
import type { ChatProfile } from "../agent/options.ts";
import { misconfigured } from "../options.ts";
import { planNew } from "../session/creation.ts";
import { resumeUnattended } from "../session/driving.ts";
import { type Cancel, type ChatHooks, settlesWithin } from "../session/environment.ts";
import type { Ledger } from "../session/ledger.ts";
import { findSession } from "../session/reading.ts";
import { type Keyed, UNKEYED } from "../session/receipts.ts";
import { shuttingDown } from "../session/runner.ts";
import type { Session } from "../session/session.ts";
import type { Sessions } from "../session/sessions.ts";
import type { Change, Chat } from "../store/store.ts";
import { Desk } from "./desk.ts";
import { newChat, receive, retryStalled } from "./inbox.ts";
import { type Incoming, toIncoming } from "./incoming.ts";
import { checkOptions } from "./options.ts";
import { Outbox, redeliver } from "./outbox.ts";
import type { ChannelMessage, ChannelOptions, ChannelPlugin, Ingested } from "./plugin.ts";
import { profileOf } from "./profile.ts";
import { find, type Kinds } from "./records.ts";
import { withReplies } from "./replies.ts";
import { CHAT_TOOLS } from "./tools.ts";

const ID_PREFIX = "chat-";
const RETRY_MS = { first: 1000, longest: 60_000 };
/** When the server drains: how long the last messages get to come in, and the last replies to leave. */
const LAST_ARRIVALS_MS = 1000;
const LAST_SENDS_MS = 2000;
const STOP_MS = 5000;

const KINDS: Record<ChatLayer, keyof Kinds> = {
  messages: "message",
  replies: "reply",
  memory: "memory",
  rules: "rule",
  audit: "audit",
};

export interface Arrival {
  session: string;
  plugin: string;
  message: Incoming;
}

interface Sending {
  /** More has come meanwhile. */
  again: boolean;
  done?: Promise<void>;
}

export class Channels implements ChatHooks {
  private readonly stopping = new AbortController();
  private readonly outbox: Outbox;
  private readonly started: ChannelPlugin[] = [];
  private ready = false;
  /** The last arrival of each conversation that has some under way. */
  private readonly arriving = new Map<string, Promise<unknown>>();
  /** The conversations whose outboxes are being emptied. */
  private readonly sending = new Map<string, Sending>();
  private readonly retries = new Map<string, Cancel>();
  private accepting = true;

  /** @param route Takes an arrival to `ingest`, in whichever process owns its session. */
  constructor(
    private readonly options: ChannelOptions,
    private readonly sessions: Sessions,
    private readonly route: (arrival: Arrival) => Promise<Ingested>,
  ) {
    checkOptions(options);
    setMaxListeners(0, this.stopping.signal);
    this.outbox = new Outbox(options, this.stopping.signal);
  }

  async start(): Promise<void> {
    const { environment } = this.sessions;
    const { cwd, model } = this.options;
    const badField = (name: string) => (error: unknown) =>
      Promise.reject(misconfigured(`Bad channels: ${name}. ${messageOf(error)}`));
    await environment.directories.resolve(cwd).catch(badField("cwd"));
    if (model !== undefined) await planNew(environment, { cwd, model }).catch(badField("model"));
    for (const plugin of this.options.plugins) {
      try {
        await plugin.start({ ingest: (message) => this.accept(plugin, message) });
      } catch (cause) {
        throw misconfigured(`The channel ${plugin.id} did not start: ${messageOf(cause)}`, cause);
      }
      this.started.push(plugin);
    }
    this.ready = true;
    for (const id of await environment.store.running()) this.attend(id);
  }

  /** Refuses further messages, and gives those under way a moment to be stored. */
  async stopAccepting(): Promise<void> {
    this.accepting = false;
    await settlesWithin(this.sessions.environment.clock, LAST_ARRIVALS_MS, Promise.allSettled(this.arriving.values()));
  }

  async finishSending(session: string, deadline: Promise<void>): Promise<void> {
    const sent = this.sending.get(session)?.done;
    if (sent) await settlesWithin(this.sessions.environment.clock, LAST_SENDS_MS, Promise.race([sent, deadline]));
  }

  async stop(): Promise<void> {
    const { clock, log } = this.sessions.environment;
    this.stopping.abort();
    for (const cancel of this.retries.values()) cancel();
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

  async ingest({ session: id, plugin, message }: Arrival): Promise<Ingested> {
    if (!(await this.sessions.environment.store.read(id))) await this.create(id, plugin, message);
    return this.sessions.use(id, (session) => receive(session, this.options, plugin, message));
  }

  profileFor(session: string, chat: Chat): Promise<ChatProfile> {
    const plugin = this.options.plugins.find(({ id }) => id === chat.plugin);
    return profileOf(this.options, new Desk(this.sessions, session, plugin), chat);
  }

  complete(ledger: Ledger, change: Change): Promise<Change> {
    return withReplies(this.sessions.environment, ledger, change);
  }

  /** @param waitMs How long to wait for the next try, if this one fails. */
  attend(id: string, waitMs = RETRY_MS.first): void {
    if (!this.ready || this.stopping.signal.aborted || !id.startsWith(ID_PREFIX)) return;
    const failed = (error: unknown): void => this.attendLater(id, error, waitMs);
    this.sessions.use(id, getGoing).catch(failed);

    const under = this.sending.get(id);
    if (under) {
      under.again = true;
      return;
    }
    const work: Sending = { again: true };
    this.sending.set(id, work);
    work.done = this.deliver(id, work).catch(failed);
  }

  async read({ session, layer, before }: Params<"readChat">): Promise<Result<"readChat">> {
    const { store } = this.sessions.environment;
    await findSession(store, session);
    const found = await find(store, { session, kind: KINDS[layer], before, limit: LIMITS.searchHits });
    return {
      records: found.map(({ value }) => ({ ...(value as object) })),
      next: found[LIMITS.searchHits - 1]?.sequence ?? null,
    };
  }

  /** Resolves with the revision that shows it. */
  redeliver(id: string, command: Keyed): Promise<number> {
    return this.sessions.use(id, (session) => redeliver(session, command).then(() => session.revision));
  }

  /** The messages of one conversation are taken in the order of the calls. */
  private async accept(plugin: ChannelPlugin, given: ChannelMessage): Promise<Ingested> {
    if (!this.accepting) throw shuttingDown();
    const message = toIncoming(plugin, given, this.sessions.environment.clock.now());
    const { kind, id } = message.conversation;
    // The kind is part of it, so that a group can never be given a direct chat's transcript.
    const session = ID_PREFIX + hash(JSON.stringify([plugin.id, kind, id]));
    const take = (): Promise<Ingested> => this.route({ session, plugin: plugin.id, message });
    const taking = this.arriving.get(session)?.then(take, take) ?? take();
    this.arriving.set(session, taking);
    return taking.finally(() => this.arriving.get(session) === taking && this.arriving.delete(session));
  }

  private async create(id: string, plugin: string, message: Incoming): Promise<void> {
    const { cwd, model, spendingCap = null } = this.options;
    const { conversation, sender } = message;
    const title = conversation.title || (conversation.kind === "direct" ? sender.displayName : conversation.id);
    const name = [...tidyLabel(`${title} (${plugin})`)].slice(0, LIMITS.nameLength).join("");
    const choices = { chat: newChat(plugin, message), allowedTools: Object.keys(CHAT_TOOLS), spendingCap };
    try {
      await this.sessions.create(UNKEYED, async (environment) => ({
        ...(await planNew(environment, { id, cwd, model, name })),
        choices,
      }));
    } catch (error) {
      // Another node may have made it first.
      if (!(await this.sessions.environment.store.read(id))) throw error;
    }
  }

  private async deliver(id: string, work: Sending): Promise<void> {
    try {
      while (work.again && !this.stopping.signal.aborted) {
        work.again = false;
        await this.sessions.use(id, (session) => this.outbox.empty(session));
      }
    } finally {
      this.sending.delete(id);
    }
  }

  /** Unless the conversation is no longer this process's to look after. */
  private attendLater(session: string, err: unknown, waitMs: number): void {
    const { clock, log } = this.sessions.environment;
    const gone = err instanceof PierError && ["not_found", "shutting_down", "unavailable"].includes(err.code);
    if (gone || this.stopping.signal.aborted || this.retries.has(session)) return;
    log.warn({ session, err }, "a conversation could not go on");
    const retry = (): void => {
      this.retries.delete(session);
      this.attend(session, Math.min(2 * waitMs, RETRY_MS.longest));
    };
    this.retries.set(session, clock.after(waitMs, retry));
  }
}

async function getGoing(session: Session): Promise<void> {
  if (!session.ledger.state.chat) return;
  await resumeUnattended(session, 0);
  await retryStalled(session);
}
