/** Who is calling, and the parts of the server that a command can use. */

import type { IncomingHttpHeaders } from "node:http";
import type { Diagnosis, Params, Result } from "../../protocol/commands.ts";
import type { Subscription } from "../../protocol/notify.ts";
import type { Actor, Role } from "../../protocol/people.ts";
import type { Sandbox } from "../../protocol/snapshot.ts";
import type { SandboxRules } from "../../protocol/workspace/sandbox.ts";
import type { Principal } from "../access/principal.ts";
import type { Tokens } from "../access/tokens.ts";
import type { Workspaces } from "../access/workspaces.ts";
import type { LazyAccounts } from "../accounts/index.ts";
import type { Clock } from "../common/clock.ts";
import type { Directories } from "../common/directories.ts";
import type { Log } from "../common/log.ts";
import type { Looking } from "../common/looking.ts";
import type { GitAuthor } from "../common/owner-limits.ts";
import type { LazyModelSetup } from "../model-setup/index.ts";
import type { Importer, Room, Session, SessionPlan, Sessions } from "../session/index.ts";
import type { Command, Keyed } from "../store/receipts.ts";
import type { Store } from "../store/store.ts";
import type { Workflow } from "../workflow/workflow.ts";

export interface Services {
  sessions: Sessions;
  importer: Importer;
  modelSetup: LazyModelSetup;
  /** Follows pi's own session files. Call `scan` when a session may have begun to be followed. */
  follower?: { scan(): void } | undefined;
  tokens: Tokens;
  accounts: LazyAccounts;
  workspaces: Workspaces;
  workflow: Workflow;
  store: Store;
  clock: Clock;
  log: Log;
  routing: Routing;
  /** Absent if the agents run in this process. */
  workers?: { status(): Diagnosis["workers"] } | undefined;
  sandboxRules: SandboxRules;
  /** False refuses `!`, terminals and the file commands to everybody. */
  directAccess: boolean;
  /** Loads the code of the sandboxes. Rejects on a server that cannot have any. */
  sandboxes(): Promise<SandboxService>;
  looking: Looking;
  /** Loads the notifier, if this server has not needed it yet. */
  push(): Promise<PushService>;
  /** Absent on a server with no chat channels. */
  chat?: ChatService | undefined;
  /**
   * The URL at which others reach the server, with no slash at its end. Null if the server knows no better address than
   * the one that its clients use.
   */
  base: string | null;
  /** Its URL on the local network, if it listens on every interface without TLS. */
  networkBase?: string | undefined;
}

export interface Caller {
  services: Services;
  principal: Principal;
  actor: Actor;
  /** Present if the command came over a socket that can watch sessions. */
  attachments?: Watcher | undefined;
}

/** A caller that has no connection. */
export function callerFor(services: Services, principal: Principal, name?: string): Caller {
  return { services, principal, actor: principal.actor(name) };
}

/** What commands can do to the caller's own connection. */
export interface Watcher {
  readonly id: string;
  /** Sends a snapshot, and resolves with the session's current revision. */
  attach(session: string, knownHead: string | null, role: Role): Promise<number>;
  detach(session: string): void;
  watchList(watch: boolean): Promise<void>;
  setName(name: string | undefined): void;
  setTyping(session: string, typing: boolean): void;
  readonly terminals: TerminalWatcher;
}

export interface TerminalWatcher {
  attach(params: Params<"attachTerminal">): void;
  detach(params: Params<"detachTerminal">): void;
  input(params: Params<"terminalInput">): Promise<void>;
}

/** What a cluster needs to know about a command. */
export interface Route {
  name: string;
  /**
   * - "local" runs on the caller's node, because the command acts on the connection or takes a stream.
   * - "direct" goes straight to the node that can run the command.
   * - "ordered" goes to that node too, but only after the session's earlier ordered commands have been answered.
   * - "once" is like "direct", but is never tried again, because the command must not take effect late.
   */
  routing: "local" | "direct" | "ordered" | "once";
  keyed: boolean;
}

/** The hook through which a cluster decides where commands run, and where viewers watch. */
export interface Routing {
  /** Why this server cannot take work at the moment. */
  readonly problem: string | null;
  /** Sends a checked command to the process that can run it. `runHere` runs the command in this process. */
  route(caller: Caller, route: Route, params: object, runHere: (params: object) => Promise<unknown>): Promise<unknown>;
  /** Runs `action` in the room in which this process's viewers watch the session. The room stays open meanwhile. */
  visit<Value>(session: string, action: (room: Room) => Promise<Value>): Promise<Value>;
  /** Repeats `attempt` during an outage, for as long as `wanted` returns true. */
  retry<Value>(attempt: () => Promise<Value>, wanted: () => boolean): Promise<Value>;
  /** How many people watch a session that this process has loaded, wherever they are connected. */
  countViewers(session: Session): number;
  /** Whether another process can run sessions in this directory. */
  hasDirectoryElsewhere(cwd: string): Promise<boolean>;
}

/** For a server that is not part of a cluster. */
export function localRouting(sessions: Sessions): Routing {
  return {
    problem: null,
    route: (_caller, _route, params, runHere) => runHere(params),
    visit: (session, action) => sessions.use(session, ({ room }) => action(room)),
    retry: (attempt) => attempt(),
    countViewers: ({ room }) => room.presence.summary.count,
    hasDirectoryElsewhere: async () => false,
  };
}

/** A chat message on its way to the node that owns its session. Only the channels know what a `Message` holds. */
export interface Arrival<Message = unknown> {
  session: string;
  plugin: string;
  message: Message;
}

/** What commands and routes need of the chat channels. */
export interface ChatService {
  /** Passes an HTTP request to a plugin, and resolves with the plugin's answer. */
  receive(plugin: string, request: { headers: IncomingHttpHeaders; body: Uint8Array }): Promise<object>;
  ingest(arrival: Arrival): Promise<unknown>;
  read(params: Params<"readChat">): Promise<Result<"readChat">>;
  /** Puts undelivered replies back in the outbox, and resolves with the revision that shows this. */
  redeliver(session: string, command: Keyed): Promise<number>;
}

/** What commands need of Web Push. */
export interface PushService {
  publicKey(): Promise<string>;
  subscribe(principal: Principal, subscription: Subscription): Promise<void>;
  unsubscribe(principal: Principal, endpoint: string): Promise<void>;
}

/** What commands need of the sandboxes. `move` and `allowDomain` resolve with the revision that shows the change. */
export interface SandboxService {
  create(params: Params<"create">, command: Command, allowed: Directories, author?: GitAuthor): Promise<string>;
  /** Gives a fork a copy of its source's `sandbox`. */
  withOwnClone(plan: SessionPlan, sandbox: Sandbox, allowed: Directories): Promise<SessionPlan>;
  move(params: Params<"sandbox">, command: Command, allowed?: Directories): Promise<number>;
  allowDomain(params: Params<"allowDomain">, command: Command): Promise<number>;
  takeOut(params: Params<"takeOut">, command: Command): Promise<Result<"takeOut">>;
  findProblem(): Promise<string | null>;
}
