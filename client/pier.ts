/** A client of one server. */

import type { Imported, Params, Result } from "../protocol/commands.ts";
import { fileTooLarge, PierError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { ServerMessage } from "../protocol/messages.ts";
import type { Access, Link as GuestLink } from "../protocol/people.ts";
import type { Model, SessionPage } from "../protocol/snapshot.ts";
import { type Address, resolveAddress } from "./address.ts";
import { request } from "./http.ts";
import { Link, type Status } from "./link.ts";
import { Listeners, type Unsubscribe } from "./listeners.ts";
import { type Outbox, type OutboxStorage, StoredOutbox } from "./outbox.ts";
import { Replica } from "./replica.ts";
import { newKey, Requests } from "./requests.ts";
import { type CommandOptions, Session } from "./session.ts";
import { type SessionList, WatchedList } from "./session-list.ts";
import type { SocketConstructor } from "./wire.ts";

const CONNECT_TIMEOUT_MS = 10_000;

export interface ConnectOptions {
  /** The server's URL, or a link with the token in its fragment. */
  url: string;
  token?: string | undefined;
  /** What others see this person as. */
  name?: string | undefined;
  /** How long to keep trying for the first connection. Default: 10 seconds. `Infinity` is allowed. */
  connectTimeoutMs?: number | undefined;
  /** Keeps unanswered commands, such as in `sessionStorage`. Those found in it are sent again. */
  storage?: OutboxStorage | undefined;
  /** For runtimes with no global WebSocket. */
  WebSocket?: SocketConstructor | undefined;
}

export type CreateOptions = Params<"create">;
export type ForkOptions = Omit<Params<"fork">, "session">;
export type ShareOptions = Omit<Params<"share">, "session">;

/** Resolves once the server has answered. From then on the client reconnects by itself until it is closed. */
export async function connect(options: ConnectOptions): Promise<Pier> {
  const address = resolveAddress(options.url, options.token);
  const Socket = options.WebSocket ?? globalThis.WebSocket;
  if (!Socket) {
    throw new PierError(
      "bad_configuration",
      "This runtime has no WebSocket. Use Node 22 or later, or pass `WebSocket`.",
    );
  }
  return Pier.open(address, Socket, options);
}

export class Pier {
  readonly #address: Address;
  readonly #link: Link;
  readonly #outbox: StoredOutbox;
  readonly #requests = new Requests((frame) => this.#link.send(frame));
  readonly #list = new WatchedList(this.#requests);
  readonly #listeners = new Listeners();
  /** Each with the number of `Session` handles that share it. */
  readonly #replicas = new Map<string, { replica: Replica; handles: number }>();
  #name: string | undefined;

  private constructor(address: Address, Socket: SocketConstructor, options: ConnectOptions) {
    this.#address = address;
    this.#outbox = new StoredOutbox(this.#requests, options.storage, address.base);
    this.#name = toDisplayName(options.name);
    this.#link = new Link(address, Socket, {
      name: () => this.#name,
      statusChanged: () => this.#statusChanged(),
      message: (message) => this.#receive(message),
    });
  }

  /** @internal */
  static async open(address: Address, Socket: SocketConstructor, options: ConnectOptions): Promise<Pier> {
    const pier = new Pier(address, Socket, options);
    const timeoutMs = options.connectTimeoutMs ?? CONNECT_TIMEOUT_MS;
    const giveUp = (): void => pier.#link.giveUp();
    const timer = Number.isFinite(timeoutMs) ? setTimeout(giveUp, timeoutMs) : undefined;
    await pier.#listeners.until(() => pier.status !== "connecting");
    clearTimeout(timer);
    if (pier.error) throw pier.error;
    return pier;
  }

  get status(): Status {
    return this.#link.status;
  }

  /** Why the client is closed. Its code is "unauthorized" if the token was refused. */
  get error(): PierError | undefined {
    return this.status === "closed" ? this.#link.error : undefined;
  }

  /** When the server was last heard from, on this machine's clock. */
  get heardAt(): number {
    return this.#link.heardAt;
  }

  /** What the token allows. */
  get access(): Access {
    return this.#link.welcome.access;
  }

  /** This client's id among the people of a session's presence. It changes with each connection. */
  get you(): string {
    return this.#link.welcome.you;
  }

  /** The time on the server's clock, against which countdowns are drawn. */
  now(): number {
    return Date.now() + this.#link.clockOffset;
  }

  async setName(name: string): Promise<void> {
    this.#name = toDisplayName(name);
    await this.#requests.send("setName", { name: this.#name ?? "" });
  }

  /** Calls `listener` whenever `status` has changed. */
  readonly subscribe: (listener: () => void) => Unsubscribe = this.#listeners.subscribe;

  /** The session list, which keeps itself current while it has a subscriber. */
  get sessions(): SessionList {
    return this.#list;
  }

  /** The commands that have no answer yet. */
  get outbox(): Outbox {
    return this.#outbox;
  }

  /** One page of the session list, as it is now. */
  list(options: Params<"list"> = {}): Promise<SessionPage> {
    return this.#requests.send("list", options);
  }

  /** One page of hits: names first, and then items, the newest first. */
  search(query: string, options: Omit<Params<"search">, "query"> = {}): Promise<Result<"search">> {
    return this.#requests.send("search", { ...options, query });
  }

  /** The workspaces or, given a path, the directories just below it. */
  browse(path?: string): Promise<Result<"browse">> {
    return this.#requests.send("browse", { path });
  }

  async models(): Promise<Model[]> {
    return (await this.#requests.send("models", {})).models;
  }

  /** Makes a session and attaches it. */
  async create(options: CreateOptions = {}): Promise<Session> {
    const { session } = await this.#outbox.send("create", { ...options, key: options.key ?? newKey() });
    return this.attach(session);
  }

  /** Copies a session, up to an item or as it is now, and attaches the copy. */
  async fork(id: string, options: ForkOptions = {}): Promise<Session> {
    const { session } = await this.#outbox.send("fork", { ...options, session: id, key: options.key ?? newKey() });
    return this.attach(session);
  }

  /** Each call gives its own handle. The handles of one session share one attachment. */
  async attach(id: string): Promise<Session> {
    const existing = this.#replicas.get(id);
    const shared =
      existing && !existing.replica.error ? existing : { replica: new Replica(id, this.#requests), handles: 0 };
    const { replica } = shared;
    this.#replicas.set(id, shared);
    shared.handles++;

    const release = (): void => {
      if (--shared.handles > 0) return;
      replica.end(new PierError("closed", "The session was detached."));
      if (this.#replicas.get(id) !== shared) return;
      this.#replicas.delete(id);
      this.#requests.send("detach", { session: id }).catch(() => {});
    };
    try {
      await replica.reach(await replica.attach());
      return new Session(replica, this.#requests, this.#outbox, release);
    } catch (error) {
      release();
      throw error;
    }
  }

  /** Stops the session's run, and removes the session for good. */
  async delete(id: string, options?: CommandOptions): Promise<void> {
    await this.#outbox.send("delete", { session: id, key: options?.key ?? newKey() });
  }

  /** Makes a link to one session. Its token cannot be read again later. */
  async share(id: string, options: ShareOptions = {}): Promise<{ url: string; token: string; link: GuestLink }> {
    // Not through the outbox: after a reload, nobody would be there to be told the token.
    const { link, token, base } = await this.#requests.send("share", {
      ...options,
      session: id,
      key: options.key ?? newKey(),
    });
    return { url: `${base ?? this.#address.base}/#token=${token}`, token, link };
  }

  /** The links that still work, to one session or to all, the oldest first. */
  async links(id?: string): Promise<GuestLink[]> {
    const links: GuestLink[] = [];
    let cursor: string | null | undefined;
    while (cursor !== null) {
      const page: Result<"links"> = await this.#requests.send("links", { session: id, cursor });
      links.push(...page.links);
      cursor = page.next;
    }
    return links;
  }

  async revoke(link: string, options?: CommandOptions): Promise<void> {
    await this.#outbox.send("revoke", { link, key: options?.key ?? newKey() });
  }

  /** Replaces the owner token, and resolves with the new one. This client goes on with it, and all others are closed. */
  async rotateToken(): Promise<string> {
    this.#address.token = (await this.#requests.send("rotateToken", {})).token;
    return this.#address.token;
  }

  /** Adds one of pi's session files to the server, or what is new in it. `cwd` replaces the file's own directory. */
  async import(file: Blob | string, options: { cwd?: string | undefined } = {}): Promise<Imported> {
    if (typeof file !== "string" && file.size > LIMITS.importBytes) throw fileTooLarge();
    const query = options.cwd === undefined ? "" : `?${new URLSearchParams({ cwd: options.cwd })}`;
    const init = { method: "POST", headers: { "content-type": "application/jsonl" }, body: file };
    return (await request(this.#address, `api/sessions/import${query}`, init)).json();
  }

  /** One page of the sessions that the server user's own pi has and Pier has not, the newest first. */
  piSessions(options: Params<"piSessions"> = {}): Promise<Result<"piSessions">> {
    return this.#requests.send("piSessions", options);
  }

  importPiSession(file: string): Promise<Imported> {
    return this.#requests.send("importPiSession", { file });
  }

  /** A session as a file that pi opens, or as a page. Read it with `text()`, `blob()` or `body`. */
  export(id: string, options: { format?: "jsonl" | "html" | undefined } = {}): Promise<Response> {
    return request(this.#address, `api/sessions/${encodeURIComponent(id)}/export?format=${options.format ?? "jsonl"}`);
  }

  /** Rejects whatever is still waiting. The agents go on. */
  close(): void {
    this.#link.close(new PierError("closed", "The client is closed."));
  }

  #statusChanged(): void {
    const replicas = this.#activeReplicas();
    if (this.error) {
      this.#requests.close(this.error);
      for (const replica of replicas) replica.end(this.error);
    } else if (this.status === "live") {
      this.#requests.connected();
      this.#list.connected();
      for (const replica of replicas) replica.resync();
    } else {
      this.#requests.disconnected();
      for (const replica of replicas) replica.disconnected();
    }
    this.#listeners.notify();
  }

  /** A message of an unknown type is ignored, so that the protocol can grow. */
  #receive(message: ServerMessage): void {
    switch (message.type) {
      case "response":
        this.#requests.answered(message);
        break;
      case "snapshot":
        this.#replicas.get(message.snapshot.session)?.replica.applySnapshot(message);
        break;
      case "append":
      case "tail":
        this.#replicas.get(message.session)?.replica.applyProgress(message);
        break;
      case "presence":
      case "panel":
      case "notifications":
      case "moved":
        this.#replicas.get(message.session)?.replica.applyAside(message);
        break;
      case "heartbeat": {
        const standings = new Map(message.attachments.map((standing) => [standing.session, standing]));
        for (const replica of this.#activeReplicas()) replica.compare(standings.get(replica.id));
        break;
      }
      case "sessions":
        this.#list.received(message);
        break;
      case "deleted":
        this.#replicas.get(message.session)?.replica.end(new PierError("not_found", "The session was deleted."));
        break;
    }
  }

  #activeReplicas(): Replica[] {
    return [...this.#replicas.values()].map(({ replica }) => replica).filter((replica) => !replica.error);
  }
}

function toDisplayName(name: string | undefined): string | undefined {
  return [...(name ?? "").toWellFormed().trim()].slice(0, LIMITS.displayNameLength).join("") || undefined;
}
