/** A client of one server. */

import type { Diagnosis, Imported, ListedModel, Params, Result } from "../protocol/commands.ts";
import { fileTooLarge, PierError } from "../protocol/errors.ts";
import type { HoldingCommand } from "../protocol/holding.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { ServerMessage } from "../protocol/messages.ts";
import type { Access, Link as GuestLink } from "../protocol/people.ts";
import type { SessionPage } from "../protocol/snapshot.ts";
import { type Address, resolveAddress } from "./address.ts";
import { AttachedSessions } from "./attached-sessions.ts";
import type { ConnectOptions } from "./connect-options.ts";
import { Connection, type Status } from "./connection/reconnect.ts";
import type { SocketConstructor } from "./connection/socket.ts";
import { Devices } from "./devices.ts";
import { Emitter, type Unsubscribe } from "./emitter.ts";
import { FirstSession } from "./first-session.ts";
import { request } from "./http.ts";
import type { KeptState } from "./kept.ts";
import { ModelSetup } from "./model-setup.ts";
import { type Outbox, StoredOutbox } from "./outbox.ts";
import { SavedCommands } from "./outbox-storage.ts";
import { Push } from "./push.ts";
import { newKey, Requests } from "./requests.ts";
import { Session } from "./session.ts";
import type { CommandOptions } from "./session-commands.ts";
import { type SessionList, WatchedList } from "./session-list.ts";
import { Team } from "./team.ts";
import { AttachedTerminals } from "./workspace/terminal.ts";

const CONNECT_TIMEOUT_MS = 10_000;
/** How long the first attempt to connect may hang before what was kept is shown. */
const SHOW_KEPT_AFTER_MS = 1500;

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
  /** The caller's paired devices. */
  readonly devices: Devices;
  readonly team: Team;
  readonly push: Push;
  readonly #address: Address;
  readonly #connection: Connection;
  readonly #outbox: StoredOutbox;
  readonly #requests = new Requests((frame) => this.#connection.send(frame));
  readonly #list = new WatchedList(this.#requests);
  readonly #terminals = new AttachedTerminals(this.#requests);
  readonly #modelSetup = new ModelSetup(this.#requests);
  readonly #emitter = new Emitter();
  readonly #attached: AttachedSessions;
  readonly #kept: KeptState | undefined;
  #name: string | undefined;
  #first: FirstSession | undefined;

  private constructor(address: Address, Socket: SocketConstructor, options: ConnectOptions) {
    this.#address = address;
    this.push = new Push(this.#requests);
    this.devices = new Devices(this.#requests, address);
    this.team = new Team(this.#requests, address);
    this.#kept = options.kept;
    this.#attached = new AttachedSessions(this.#requests, options.kept);
    this.#outbox = new StoredOutbox(this.#requests, new SavedCommands(options.storage, address.base));
    this.#name = toDisplayName(options.name);
    this.#connection = new Connection(address, Socket, {
      name: () => this.#name,
      isUploading: () => this.#requests.isUploading,
      opened: () => this.#requests.opened(this.status === "connecting"),
      statusChanged: () => this.#statusChanged(),
      message: (message) => this.#receive(message),
      failed: (problem) => {
        options.onProblem?.(problem);
        void this.#showKept();
      },
    });
  }

  /** @internal */
  static async open(address: Address, Socket: SocketConstructor, options: ConnectOptions): Promise<Pier> {
    const pier = new Pier(address, Socket, options);
    const { firstSession } = options;
    if (firstSession !== undefined) pier.#first = new FirstSession(firstSession, pier.#attach(firstSession));
    const timeoutMs = options.connectTimeoutMs ?? CONNECT_TIMEOUT_MS;
    const giveUp = (): void => pier.#connection.giveUp();
    const timer = Number.isFinite(timeoutMs) ? setTimeout(giveUp, timeoutMs) : undefined;
    const keptTimer = options.kept && setTimeout(() => pier.#showKept(), SHOW_KEPT_AFTER_MS);
    const abandon = (): void => pier.close();
    options.signal?.addEventListener("abort", abandon);
    if (options.signal?.aborted) abandon();
    await pier.#emitter.until(() => pier.status !== "connecting");
    options.signal?.removeEventListener("abort", abandon);
    clearTimeout(timer);
    clearTimeout(keptTimer);
    if (pier.error?.code === "unauthorized") options.onUnsent?.(pier.outbox.view);
    if (pier.error) throw pier.error;
    return pier;
  }

  get status(): Status {
    return this.#connection.status;
  }

  /** Why the client is closed. Its code is "unauthorized" if the token was refused. */
  get error(): PierError | undefined {
    return this.status === "closed" ? this.#connection.error : undefined;
  }

  /** When the server was last heard from, on this machine's clock. */
  get heardAt(): number {
    return this.#connection.heardAt;
  }

  /** What the token allows. */
  get access(): Access {
    return this.#connection.welcome.access;
  }

  /** False on a server that offers no `!`, terminals or file commands. */
  get directAccess(): boolean {
    return this.#connection.welcome.directAccess ?? true;
  }

  /** This client's id among the people of a session's presence. */
  get you(): string {
    return this.#connection.welcome.you;
  }

  /** The id of the link by which this client came in. Undefined for the owner. */
  get link(): string | undefined {
    return this.#connection.welcome.link;
  }

  /** The time on the server's clock, against which countdowns are drawn. */
  now(): number {
    return Date.now() + this.#connection.clockOffset;
  }

  async setName(name: string): Promise<void> {
    this.#name = toDisplayName(name);
    await this.#requests.send("setName", { name: this.#name ?? "" });
  }

  /** Calls `listener` whenever `status` has changed. */
  readonly subscribe: (listener: () => void) => Unsubscribe = this.#emitter.subscribe;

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

  /** Every workspace, including any that is missing, and whether this server lets the owner change the list. */
  workspaces(): Promise<Result<"workspaces">> {
    return this.#requests.send("workspaces", {});
  }

  /** Lets sessions run in a directory from now on, and resolves with its real path. */
  async addWorkspace(path: string, options?: CommandOptions): Promise<string> {
    return (await this.#requests.send("addWorkspace", { path, key: options?.key ?? newKey() })).path;
  }

  /** Deletes nothing. The sessions there cannot run until the workspace is added again, or they are moved. */
  async removeWorkspace(path: string, options?: CommandOptions): Promise<void> {
    await this.#requests.send("removeWorkspace", { path, key: options?.key ?? newKey() });
  }

  /** Whether the server requires sandboxes, and the domains that all of them may reach. */
  sandboxRules(): Promise<Result<"sandboxRules">> {
    return this.#requests.send("sandboxRules", {});
  }

  /** What a worktree of the directory could be based on. */
  branches(cwd?: string): Promise<Result<"branches">> {
    return this.#requests.send("branches", { cwd });
  }

  /** With `session`, the list also has the models that its project's extensions provide. */
  async models(options: { session?: string } = {}): Promise<ListedModel[]> {
    return (await this.#requests.send("models", options)).models;
  }

  /** pi's providers, endpoints and default model. Only an admin may use it. */
  get modelSetup(): ModelSetup {
    return this.#modelSetup;
  }

  /** Reports on the server's workers, and loads the user's extensions to see which fail. */
  diagnose(): Promise<Diagnosis> {
    return this.#requests.send("diagnose", {});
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
    return this.#first?.take(id) ?? this.#attach(id);
  }

  /**
   * Detaches `firstSession`, unless the caller has attached it.
   *
   * @internal
   */
  dropFirstSession(): void {
    this.#first?.drop();
  }

  /** Stops the session's run, and removes the session for good. */
  async delete(id: string, options?: CommandOptions): Promise<void> {
    await this.#outbox.send("delete", { session: id, key: options?.key ?? newKey() });
  }

  /** Makes a link to one session. Its token cannot be read again later. */
  async share(id: string, options: ShareOptions = {}): Promise<{ url: string; token: string; link: GuestLink }> {
    // This bypasses the outbox: if the command were sent again after a reload, no caller would receive the token.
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

  /**
   * Replaces the owner token, and resolves with the new token. This client switches to the new token. Other clients
   * that use the old token are disconnected.
   */
  async rotateToken(): Promise<string> {
    this.#address.token = (await this.#requests.send("rotateToken", {})).token;
    return this.#address.token;
  }

  /**
   * Imports one of pi's session files. If the file was imported before, only its new entries are added. `cwd` replaces
   * the directory that the file names. `repair` imports the readable part of a damaged file, which is otherwise
   * refused.
   */
  async import(
    file: Blob | string,
    options: { cwd?: string | undefined; repair?: boolean | undefined } = {},
  ): Promise<Imported> {
    if (typeof file !== "string" && file.size > LIMITS.importBytes) throw fileTooLarge();
    const fields = new URLSearchParams();
    if (options.cwd !== undefined) fields.set("cwd", options.cwd);
    if (options.repair) fields.set("repair", "true");
    const query = String(fields) === "" ? "" : `?${fields}`;
    const init = { method: "POST", headers: { "content-type": "application/jsonl" }, body: file };
    return (await request(this.#address, `api/sessions/import${query}`, init)).json();
  }

  /** One page of the pi sessions of the server's user that have not been imported into Pier, the newest first. */
  piSessions(options: Params<"piSessions"> = {}): Promise<Result<"piSessions">> {
    return this.#requests.send("piSessions", options);
  }

  importPiSession(file: string, options: { repair?: boolean | undefined } = {}): Promise<Imported> {
    return this.#requests.send("importPiSession", options.repair ? { file, repair: true } : { file });
  }

  /**
   * Exports a session as a file that pi can open, or as an HTML page. Read the response with `text()`, `blob()` or
   * `body`.
   */
  export(id: string, options: { format?: "jsonl" | "html" | undefined } = {}): Promise<Response> {
    return request(this.#address, `api/sessions/${encodeURIComponent(id)}/export?format=${options.format ?? "jsonl"}`);
  }

  /** For a program that runs pi itself and holds the session, as `pi-pier/extension` does. */
  sendAsHolder<Name extends HoldingCommand>(command: Name, params: Params<Name>): Promise<Result<Name>> {
    return this.#requests.send(command, params);
  }

  /** Closes the connection and rejects every pending request. Agents keep running on the server. */
  close(): void {
    this.#connection.close(new PierError("closed", "The client is closed."));
  }

  /**
   * Closes as if the server had refused the token, for a page that has learnt this from another tab.
   *
   * @internal
   */
  closeAsRefused(): void {
    this.#connection.close(new PierError("unauthorized", "The server no longer accepts this token."));
  }

  async #attach(id: string): Promise<Session> {
    const { replica, release } = this.#attached.acquire(id, () => this.access.role);
    try {
      await replica.open(this.status !== "reconnecting");
      return new Session(replica, this.#requests, this.#outbox, this.#terminals, release);
    } catch (error) {
      release();
      throw error;
    }
  }

  async #showKept(): Promise<void> {
    const kept = this.status === "connecting" ? await this.#kept?.server() : undefined;
    if (!kept || this.status !== "connecting") return;
    this.#list.showKept(kept.list);
    this.#connection.continueFrom(kept);
  }

  #statusChanged(): void {
    const replicas = this.#attached.active;
    if (this.status !== "live") this.#terminals.disconnected();
    if (this.error) {
      this.#requests.close(this.error);
      for (const replica of replicas) replica.end(this.error);
    } else if (this.status === "live") {
      this.#outbox.rereadRestored();
      this.#requests.connected();
      this.#outbox.connected();
      this.#list.connected();
      this.#terminals.connected();
      for (const replica of replicas) replica.resync();
    } else {
      this.#requests.disconnected();
      for (const replica of replicas) replica.disconnected();
    }
    this.#emitter.notify();
  }

  /** A message of an unknown type is ignored, so that the protocol can grow. */
  #receive(message: ServerMessage): void {
    switch (message.type) {
      case "response":
        this.#requests.answered(message);
        break;
      case "terminal":
      case "terminalEnded":
        this.#terminals.receive(message);
        break;
      case "sessions":
        this.#list.received(message);
        break;
      default:
        this.#attached.receive(message);
    }
  }
}

function toDisplayName(name: string | undefined): string | undefined {
  return [...(name ?? "").toWellFormed().trim()].slice(0, LIMITS.displayNameLength).join("") || undefined;
}
