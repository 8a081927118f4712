/** All the sessions of a server: makes them, loads each once for all who ask, and lets go of those not in use. */

import type { Params } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import type { Item } from "../../protocol/items.ts";
import type { Model, SessionPage } from "../../protocol/snapshot.ts";
import { AT_REST, type Change } from "../store/store.ts";
import type { Cancel, Environment } from "./environment.ts";
import { storageFailed } from "./ledger.ts";
import { ListFeed } from "./list-feed.ts";
import { tidyName } from "./prompts.ts";
import { type Keyed, Receipts } from "./receipts.ts";
import { Resumer } from "./resumer.ts";
import { shuttingDown } from "./runner.ts";
import { noSuchSession, Session, type SessionHost } from "./session.ts";

/** How long a session stays in memory after its last change. Long enough to read a reply and answer it. */
export const IDLE_MS = 5 * 60_000;

interface Loaded {
  session: Promise<Session>;
  /** Commands that are under way. */
  users: number;
  cancelRest: Cancel | undefined;
}

export class Sessions implements SessionHost {
  readonly receipts: Receipts;
  readonly feed: ListFeed;
  readonly resumer: Resumer;
  private readonly loaded = new Map<string, Loaded>();
  /** Their runs have ended, and the store cannot be told so yet. */
  private readonly stranded = new Set<string>();
  closing = false;

  constructor(readonly environment: Environment) {
    this.receipts = new Receipts(environment.store);
    this.feed = new ListFeed(environment, () => this.list(undefined));
    this.resumer = new Resumer(environment, (id, since) => this.use(id, (session) => session.resumeUnattended(since)));
  }

  /** Closes the runs that the previous process left open, so that the list does not show them as alive. */
  async recover(): Promise<void> {
    const { store, log } = this.environment;
    for (const id of await store.running()) {
      await this.use(id, () => undefined).catch((err: unknown) => log.error({ session: id, err }, "could not recover"));
    }
    await store.sweep().catch((err: unknown) => log.warn({ err }, "could not free the space of deleted sessions"));
  }

  /** Runs `action` on a session, which stays in memory meanwhile. Actions start in the order of the calls. */
  async use<Value>(id: string, action: (session: Session) => Value | Promise<Value>): Promise<Value> {
    // A session that is draining can still be watched and aborted.
    if (this.closing && !this.loaded.has(id)) throw shuttingDown();
    const loaded = this.loaded.get(id) ?? this.load(id);
    loaded.users++;
    try {
      return await action(await loaded.session);
    } finally {
      loaded.users--;
      if (!loaded.cancelRest) this.restLater(id);
    }
  }

  create(command: Keyed, options: Params<"create">): Promise<string> {
    const { store, agents, directories, clock } = this.environment;
    return this.receipts.once("", command, async (receiptFor) => {
      if (this.closing) throw shuttingDown();
      const cwd = await directories.resolve(options.cwd);
      const name = tidyName(options.name ?? "");
      const { session, facts, entries } = await agents.draft({ ...options, cwd, name });
      const state = { ...facts, ...AT_REST };
      const receipt = receiptFor(session.id);
      await store.create(session, { state, entries, receipt, time: clock.now() }).catch(storageFailed);
      this.feed.changed();
      return session.id;
    });
  }

  async delete(command: Keyed, id: string): Promise<void> {
    // Outside the session's scope, since its receipts go with it.
    await this.receipts.once("", command, async (receiptFor) => {
      await this.use(id, (session) => session.delete(receiptFor("")));
      this.forget(id);
      this.feed.changed();
      return "";
    });
  }

  async list(cursor: string | undefined): Promise<SessionPage> {
    const page = await this.environment.store.list(cursor);
    const sessions = page.sessions.map((line) => (this.stranded.has(line.id) ? { ...line, running: false } : line));
    return { ...page, sessions };
  }

  models(): Promise<Model[]> {
    return this.environment.agents.models();
  }

  async history(id: string, from: string): Promise<Item[]> {
    const items = await this.environment.store.page(id, from);
    return items.length > 0 ? items : this.missing(id, "That item is not in this session. Name a head or a parent.");
  }

  async fetch(id: string, value: string, offset: number): Promise<Uint8Array> {
    const chunk = await this.environment.store.chunk(id, value, offset);
    return chunk ?? this.missing(id, "This session has no such value, or the offset is past its end.");
  }

  committed(id: string, change: Change): void {
    this.stranded.delete(id);
    this.resumer.committed(id, change);
    this.feed.changed();
    this.restLater(id);
  }

  strand(id: string): void {
    this.stranded.add(id);
    this.feed.changed();
  }

  /** Refuses new commands, and gives runs until `deadline` to finish before it stops them. */
  async close(deadline: Promise<void>): Promise<void> {
    this.closing = true;
    this.resumer.close();
    const closings = [...this.loaded.values()].map(async (loaded) => {
      loaded.cancelRest?.();
      await (await loaded.session).close(deadline);
    });
    await Promise.allSettled(closings);
    this.feed.close();
  }

  private async missing(id: string, message: string): Promise<never> {
    throw (await this.environment.store.read(id)) ? new PierError("not_found", message) : noSuchSession(id);
  }

  private load(id: string): Loaded {
    const loaded: Loaded = { session: Session.load(this, id), users: 0, cancelRest: undefined };
    this.loaded.set(id, loaded);
    loaded.session.catch(() => this.forget(id));
    return loaded;
  }

  private restLater(id: string): void {
    const loaded = this.loaded.get(id);
    if (!loaded || this.closing) return;
    loaded.cancelRest?.();
    loaded.cancelRest = this.environment.clock.after(IDLE_MS, () => void this.rest(id, loaded));
  }

  private async rest(id: string, loaded: Loaded): Promise<void> {
    const session = await loaded.session;
    await session.rest();
    if (this.loaded.get(id) !== loaded) return;
    if (loaded.users === 0 && session.dormant) this.forget(id);
    else this.restLater(id);
  }

  private forget(id: string): void {
    this.loaded.get(id)?.cancelRest?.();
    this.loaded.delete(id);
    this.stranded.delete(id);
  }
}
