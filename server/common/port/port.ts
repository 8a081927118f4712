/** A port joins the server to one agent or one job, and carries only plain data. */

import { PierError } from "../../../protocol/errors.ts";
import type { Sandbox } from "../../../protocol/snapshot.ts";
import type { Project } from "./project.ts";
import type { ToAgent } from "./to-agent.ts";

/** What a port is for, which decides in which process its other end runs. */
export type Purpose = AgentPurpose | JobPurpose;

export interface AgentPurpose {
  type: "agent";
  session: string;
  project: Project;
  /** The session is a chat conversation, whose tools are in the server's process. */
  chat: boolean;
  /** Present if the agent must run in a sandbox. */
  sandbox?: Sandbox | undefined;
  /** The session has stalled a shared worker before. */
  ownWorker: boolean;
  /** The session whose extension has just made this one. The two agents must share a process. */
  madeBy: string | undefined;
  control: AgentControl;
}

export interface JobPurpose {
  type: "job";
  /** Present if the job loads the user's extensions: the global ones, and those of `project`. */
  extensions?: {
    project: Project | undefined;
    /**
     * - `models`: the job needs only their models. If they lately brought none, it can do without them.
     * - `all`: the job has to load them.
     * - `modelCall`: the job has to load them, and then calls a model, which can take long.
     * - `signIn`: the job has to load them, and then waits for a person.
     */
    use: "models" | "all" | "modelCall" | "signIn";
  };
}

/** What the side that provides workers can do with a session's agent. */
export interface AgentControl {
  /** When the agent was last used. Undefined while it is in use. */
  idleSince(): number | undefined;
  /** Unloads the agent, unless it is in use or has work running. */
  unloadIfIdle(): Promise<void>;
  /** Says whether the agent is waiting because every worker is busy. */
  setWaiting(waiting: boolean): void;
  /** The agent has stalled a shared worker, and is to have its own from now on. */
  needsOwnWorker(): void;
}

export interface Port {
  send(message: ToAgent): void;
  /** Nothing more is sent or received after this. Resolves, if it returns a promise, when the far end has wound down. */
  close(): void | Promise<void>;
}

export interface PortListener {
  /** Messages arrive in order, and have not been checked. */
  receive(message: unknown): void;
  /** The other end has gone, and nothing more will come. */
  lost(reason: PierError): void;
}

export type Connect = (purpose: Purpose, listener: PortListener) => Port;

/** Wherever agents run: in this process, or in workers. */
export interface Agents {
  connect: Connect;
  /** Call it after every port has been closed. Resolves when nothing more would be lost by exiting. */
  close(): Promise<void>;
}

/** The agent has died, stopped answering or broken the port's rules. The message is shown in the transcript. */
export class AgentFailure extends PierError {
  /** @param options `bystander` says that the agent only shared a worker that failed. If it was idle, it lost nothing. */
  constructor(
    message: string,
    readonly options: ErrorOptions & { bystander?: boolean } = {},
  ) {
    super("internal", message, options);
  }
}
