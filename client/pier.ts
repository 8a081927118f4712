/** A client of one server. */

import type { Imported, Params } from "../protocol/commands.ts";
import { fileTooLarge, PierError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { ServerMessage } from "../protocol/messages.ts";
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
  /** How long to keep trying for the first connection. Default: 10 seconds. `Infinity` is allowed. */
  connectTimeoutMs?: number | undefined;
  /** Keeps unanswered commands, such as in `sessionStorage`. Those found in it are sent again. */
  storage?: OutboxStorage | undefined;
  /** For runtimes with no global WebSocket. */
  WebSocket?: SocketConstructor | undefined;
}

export type CreateOptions = Params<"create">;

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

  private constructor(address: Address, Socket: SocketConstructor, options: ConnectOptions) {
    this.#address = address;
    this.#outbox = new StoredOutbox(this.#requests, options.storage, address.base);
    this.#link = new Link(address, Socket, {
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
  list(options: { cursor?: string | undefined } = {}): Promise<SessionPage> {
    return this.#requests.send("list", { cursor: options.cursor });
  }

  async models(): Promise<Model[]> {
    return (await this.#requests.send("models", {})).models;
  }

  /** Makes a session and attaches it. */
  async create(options: CreateOptions = {}): Promise<Session> {
    const { session } = await this.#outbox.send("create", { ...options, key: options.key ?? newKey() });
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
      return new Session(replica, this.#outbox, release);
    } catch (error) {
      release();
      throw error;
    }
  }

  /** Stops the session's run, and removes the session for good. */
  async delete(id: string, options?: CommandOptions): Promise<void> {
    await this.#outbox.send("delete", { session: id, key: options?.key ?? newKey() });
  }

  /** Adds one of pi's session files to the server, or what is new in it. `cwd` replaces the file's own directory. */
  async import(file: Blob | string, options: { cwd?: string | undefined } = {}): Promise<Imported> {
    if (typeof file !== "string" && file.size > LIMITS.importBytes) throw fileTooLarge();
    const query = options.cwd === undefined ? "" : `?${new URLSearchParams({ cwd: options.cwd })}`;
    const init = { method: "POST", headers: { "content-type": "application/jsonl" }, body: file };
    return (await request(this.#address, `api/sessions/import${query}`, init)).json();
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
