/** What an entry of the command table holds, and helpers for its handler. */

import type { Static, TObject } from "typebox";
import { PierError } from "../../protocol/errors.ts";
import { audit, type Deed } from "../access/audit.ts";
import type { Action } from "../access/can.ts";
import type { Directories } from "../common/directories.ts";
import type { Session } from "../session/index.ts";
import type { Command } from "../store/receipts.ts";
import type { Operation, OperationParams, OperationResult } from "../workflow/operation-schemas.ts";
import type { Workflow } from "../workflow/workflow.ts";
import type { Caller, Route, Services, Watcher } from "./caller.ts";

export interface Context extends Caller, Services {
  command: Command;
  /** Where the caller may make sessions. */
  directories: Directories;
}

type Handler<Input, Output> = (params: Input, context: Context) => Output | Promise<Output>;

interface Definition<Input, Output> extends Action {
  routing: Route["routing"];
  /** The answer can be long. A connection runs such commands one at a time, and only while its client keeps reading. */
  bulky?: boolean;
  /** A driver may use it too, if a terminal holds the session and its holder has allowed that driver. */
  forAllowedDrivers?: boolean;
  /** It gives a person a shell or files on the server, so a server with `directAccess: false` refuses it. */
  directAccess?: boolean;
  /** A member may name a session that does not exist. */
  mayBeMissing?: boolean;
  /** A repeat is harmless and it is called often, so a node does not keep its answers for requests that come again. */
  repeatable?: boolean;
  run: Handler<Input, Output>;
}

export interface CommandEntry<Input, Output> extends Definition<Input, Output> {
  /** The schema of the params. An internal command has no schema, and clients cannot call it. */
  params: TObject | undefined;
  /** The params can hold a `key`, which makes a command that is sent twice take effect only once. */
  keyed: boolean;
}

/** A command that clients can send over `/ws`. Its schemas are in `protocol/`, since the client library needs them. */
export function command<Input extends TObject, Output extends TObject>(
  { params }: { params: Input; result: Output },
  definition: NoInfer<Definition<Static<Input>, Static<Output>>>,
): CommandEntry<Static<Input>, Static<Output>> {
  return { ...definition, params, keyed: "key" in params.properties };
}

/**
 * A command that only the server's own code calls, for HTTP, pi's dialects or chat. Unless its routing is "local", it
 * can be forwarded between nodes of different releases, so its name and params must not change.
 */
export function internal<Input, Output>(
  definition: Definition<Input, Output> & { keyed?: boolean },
): CommandEntry<Input, Output> {
  return { keyed: false, ...definition, params: undefined };
}

export type Target = { session: string };

type SessionHandler<Input, Output> = (session: Session, params: Input, command: Command) => Output | Promise<Output>;

/** Runs `action` on the session that the params name. */
export function inSession<Input extends Target, Output>(action: SessionHandler<Input, Output>): Handler<Input, Output> {
  return (params, { sessions, command }) => sessions.use(params.session, (session) => action(session, params, command));
}

/** Changes a session, and answers with the revision that shows the change. */
export function changing<Input extends Target>(
  apply: SessionHandler<Input, void>,
): Handler<Input, { revision: number }> {
  return inSession(async (session, params, command) => {
    await apply(session, params, command);
    return { revision: session.revision };
  });
}

/** Like `changing`, for a command that also answers with the id of what it has started. */
export function starting<Input extends Target>(
  begin: SessionHandler<Input, string>,
): Handler<Input, { id: string; revision: number }> {
  return inSession(async (session, params, command) => {
    const id = await begin(session, params, command);
    return { id, revision: session.revision };
  });
}

/** For a command after which pi's own file of a session is to be followed. */
export function thenFollow<Input, Output>(action: Handler<Input, Output>): Handler<Input, Output> {
  return async (params, context) => {
    const result = await action(params, context);
    context.follower?.scan();
    return result;
  };
}

/** Adds the command to the audit log once it has succeeded. */
export function audited<Input, Output>(
  action: Handler<Input, Output>,
  describe: (params: Input, result: Output) => Deed,
): Handler<Input, Output> {
  return async (params, context) => {
    const result = await action(params, context);
    await audit(context, context.command, describe(params, result));
    return result;
  };
}

export function assertDirectAccess({ directAccess }: Services): void {
  if (directAccess === false) {
    throw new PierError("forbidden", "This server offers no shell, terminals or access to files.");
  }
}

/** For a command whose answer is empty. */
export function acknowledged<Input>(action: Handler<Input, void>): Handler<Input, object> {
  return async (params, context) => {
    await action(params, context);
    return {};
  };
}

/** The caller's own connection. */
export function watcher({ attachments }: Context): Watcher {
  if (!attachments) throw new PierError("invalid_request", "That command needs a connection to /ws.");
  return attachments;
}

type WorkflowHandler<Input, Output> = (workflow: Workflow, params: Input, command: Command) => Promise<Output>;

/** Runs the function `name` of a module in `workflow/`. The module is loaded when it is first needed. */
export function inWorkflow<Name extends string, Input, Output>(
  load: () => Promise<Record<NoInfer<Name>, WorkflowHandler<Input, Output>>>,
  name: Name,
): Handler<Input, Output> {
  return async (params, { workflow, command }) => (await load())[name](workflow, params, command);
}

/** For a command that is one operation on the session's directory. */
export function onFiles<Name extends Operation>(name: Name): Handler<OperationParams<Name>, OperationResult<Name>> {
  return (params, { workflow }) => workflow.operate(name, params);
}
