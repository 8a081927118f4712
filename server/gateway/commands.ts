/** The one table of commands. Every way into the server goes through `execute`. */

import type { TSchema } from "typebox";
import { Compile, type Validator } from "typebox/compile";
import { COMMANDS, type CommandName, type Params, type Result } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import type { PromptMode } from "../../protocol/snapshot.ts";
import type { Keyed } from "../session/receipts.ts";
import type { Session } from "../session/session.ts";
import type { Sessions } from "../session/sessions.ts";
import type { Attachments } from "./attachments.ts";
import { explain } from "./explain.ts";

/** Who is calling. */
export interface Caller {
  sessions: Sessions;
  attachments: Attachments;
}

interface Context extends Caller {
  command: Keyed;
}

type Handler<Name extends CommandName> = (params: Params<Name>, context: Context) => Promise<Result<Name>>;

const HANDLERS: { [Name in CommandName]: Handler<Name> } = {
  list: ({ cursor }, { sessions }) => sessions.list(cursor),
  watchList: ({ watch }, { attachments }) => attachments.watchList(watch).then(nothing),
  models: async (_, { sessions }) => ({ models: await sessions.models() }),
  create: async (options, { sessions, command }) => ({ session: await sessions.create(command, options) }),
  delete: ({ session }, { sessions, command }) => sessions.delete(command, session).then(nothing),

  attach: async ({ session, head }, { attachments }) => ({ revision: await attachments.attach(session, head ?? null) }),
  detach: async ({ session }, { attachments }) => nothing(attachments.detach(session)),
  history: async ({ session, from }, { sessions }) => ({ items: await sessions.history(session, from) }),
  fetch: async ({ session, value, offset }, { sessions }) => ({
    data: await sessions.fetch(session, value, offset ?? 0),
  }),

  prompt: prompting("prompt"),
  steer: prompting("steer"),
  followUp: prompting("followUp"),
  removeQueued: changing((session, { id }, command) => session.removeQueued(command, id)),
  abort: changing((session, { run }) => session.abort(run)),
  resume: changing((session, _, command) => session.resume(command)),
  setModel: changing((session, { model }, command) => session.setModel(command, model)),
  setThinkingLevel: changing((session, { level }, command) => session.setThinkingLevel(command, level)),
  setDirectory: changing((session, { cwd }, command) => session.setDirectory(command, cwd)),
  rename: changing((session, { name }, command) => session.rename(command, name)),
};

/** Reads with long answers. A connection takes them one at a time, and only when its client has room. */
const BULKY = new Set<string>(["list", "history", "fetch"] satisfies CommandName[]);

export function isBulky(command: string): boolean {
  return BULKY.has(command);
}

const validators = new Map<string, Validator>(
  Object.entries(COMMANDS).map(([name, { params }]) => [name, Compile(params as TSchema)]),
);

export async function execute(caller: Caller, name: string, params: unknown): Promise<unknown> {
  const validator = validators.get(name);
  if (!validator) {
    const known = [...validators.keys()].join(", ");
    throw new PierError(
      "unknown_command",
      `There is no command ${JSON.stringify(name.slice(0, 100))}. Use one of: ${known}.`,
    );
  }
  if (!validator.Check(params)) throw new PierError("invalid_request", `Bad ${name}: ${explain(validator, params)}.`);

  const handler = HANDLERS[name as CommandName] as (params: unknown, context: Context) => Promise<unknown>;
  const command = { key: (params as { key?: string }).key, content: [name, params] };
  return handler(params, { ...caller, command });
}

function prompting(mode: PromptMode): Handler<PromptMode> {
  return ({ session: sessionId, text, images = [] }, { sessions, command }) =>
    sessions.use(sessionId, async (session) => {
      const id = await session.submit(command, mode, { text, images });
      return { id, revision: session.broadcaster.currentRevision };
    });
}

/** A command that changes a session, and answers with the revision that shows the change. */
function changing<Target extends { session: string }>(
  apply: (session: Session, params: Target, command: Keyed) => Promise<void>,
): (params: Target, context: Context) => Promise<{ revision: number }> {
  return (params, { sessions, command }) =>
    sessions.use(params.session, async (session) => {
      await apply(session, params, command);
      return { revision: session.broadcaster.currentRevision };
    });
}

function nothing(_: unknown): Record<string, never> {
  return {};
}
