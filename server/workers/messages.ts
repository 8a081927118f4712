/** What the server and a worker process say to each other, around the messages of the ports that the worker serves. */

import Type, { type Static } from "typebox";
import { Count, Nullable } from "../../protocol/scalars.ts";
import type { ModelEndpoint, PiOptions } from "../agent/setup/options.ts";
import type { Project } from "../common/port/project.ts";
import type { ToAgent } from "../common/port/to-agent.ts";
import { variant } from "../common/variant.ts";

/** The options for pi that are plain data, and so can be given to another process. */
export type PlainPiOptions = Omit<PiOptions, "customTools" | "modelRuntime">;

export interface WorkerSettings {
  endpoint: ModelEndpoint | undefined;
  pi: PlainPiOptions;
  approve: boolean;
  dataDir: string | undefined;
  workingCopies: string;
  sandboxed?: boolean;
}

/** What a worker is used for. It is given one role, and keeps it. */
export type Assignment =
  | { role: "shared" }
  /** It serves one session, and any that its extensions make. */
  | { role: "own"; project: Project }
  /** It runs one job that loads extensions, and then ends with all its children. */
  | { role: "job"; project: Project | undefined };

export type ToWorker =
  /** `environment` replaces the one with which the process started. */
  | { type: "assign"; assignment: Assignment; options: WorkerSettings; environment: NodeJS.ProcessEnv }
  /** The first message with a new `port` number opens that port. */
  | { type: "port"; port: number; message: ToAgent }
  | { type: "closePort"; port: number }
  | { type: "inspect"; id: number; project: Project | undefined }
  | { type: "ping" }
  | { type: "end" };

/** What a project needs of the process that runs it. */
export const Needs = Type.Object({
  /** The user's extensions that pi would load for it. */
  extensions: Type.Array(Type.String()),
  /** Differs between projects, and changes when one of those extensions is edited. */
  version: Type.String(),
  /** It has settings of its own that apply to a whole process. */
  ownSettings: Type.Boolean(),
});
export type Needs = Static<typeof Needs>;

export const FromWorker = Type.Union([
  /** The message is checked by whoever listens to the port. */
  variant("port", { port: Count, message: Type.Unknown() }),
  /** The port's agent has wound down. */
  variant("portClosed", { port: Count }),
  /** pi is loaded. */
  variant("ready", {}),
  /** `load` is the share of time that the thread has been busy. `stuckIo` says that some file work never ends. */
  variant("pong", { load: Type.Number(), stuckIo: Type.Boolean() }),
  /** Null if the project's set-up could not be read. */
  variant("inspected", { id: Count, needs: Nullable(Needs) }),
  variant("extensionsLoaded", { affectModels: Type.Boolean() }),
  /** The process groups that must end when the worker does. */
  variant("groups", { groups: Type.Array(Type.Integer({ minimum: 2 })) }),
  variant("log", { level: Type.Enum(["warn", "error"]), fields: Type.Object({}), message: Type.String() }),
]);
export type FromWorker = Static<typeof FromWorker>;
