/** The one table of commands, each with the least role that may give it. Every way in goes through `execute`. */

import type { TSchema } from "typebox";
import { Compile, type Validator } from "typebox/compile";
import { COMMANDS, type CommandName, type Params, type Result } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import type { Role } from "../../protocol/people.ts";
import type { PromptMode } from "../../protocol/snapshot.ts";
import { completePath } from "../files/completion.ts";
import { Confine } from "../files/confine.ts";
import { changes, diff } from "../files/git.ts";
import { browse, listFiles, readChunk } from "../files/listing.ts";
import { listPiSessions, readPiSession } from "../files/pi-sessions.ts";
import * as configuring from "../session/configuring.ts";
import { planFork, planNew } from "../session/creation.ts";
import * as driving from "../session/driving.ts";
import * as reading from "../session/reading.ts";
import type { Command } from "../session/receipts.ts";
import { search } from "../session/search.ts";
import type { Session } from "../session/session.ts";
import type { Store } from "../store/store.ts";
import type { Caller, Services } from "./caller.ts";
import { explain } from "./explain.ts";

interface Context extends Caller, Services {
  command: Command;
  store: Store;
}

interface Entry<Input, Output> {
  /** A guest must also be a guest of the `session` in the params, if they name one. */
  role: Role;
  /** It has a long answer. A connection takes these one at a time, and only when its client has room. */
  bulky?: boolean;
  run(params: Input, context: Context): Promise<Output>;
}

type Run<Input, Output> = Entry<Input, Output>["run"];
type Target = { session: string };

export const TABLE: { [Name in CommandName]: Entry<Params<Name>, Result<Name>> } = {
  list: bulky("viewer", (filter, { sessions, pass }) => sessions.list({ ...filter, only: pass.only })),
  watchList: act("viewer", ({ watch }, { attachments }) => attachments.watchList(watch)),
  search: bulky("viewer", async (params, { store, sessions, pass }) => {
    const { hits, next } = await search(store, { ...params, session: pass.only ?? params.session });
    return { hits: hits.map((hit) => ({ ...hit, session: sessions.current(hit.session) })), next };
  }),
  models: ask("owner", async (_, { sessions }) => ({ models: await sessions.environment.agents.models() })),
  create: ask("owner", async (options, { sessions, command }) => ({
    session: await sessions.create(command, (environment) => planNew(environment, options)),
  })),
  fork: ask("owner", async ({ session, item, before = false, name }, { sessions, command }) => {
    const point = item === undefined ? undefined : { entry: item, before };
    return { session: await sessions.create(command, (environment) => planFork(environment, session, point, name)) };
  }),
  piSessions: bulky("owner", ({ cursor }, { store }) => listPiSessions(store, cursor)),
  importPiSession: ask("owner", ({ file }, { transfers }) => transfers.import(readPiSession(file), undefined)),
  delete: act("owner", async ({ session }, { sessions, keyring, command }) => {
    await sessions.delete(command, session, () => keyring.sessionDeleted(session));
  }),

  attach: ask("viewer", async ({ session, head }, { attachments }) => ({
    revision: await attachments.attach(session, head ?? null),
  })),
  detach: act("viewer", ({ session }, { attachments }) => attachments.detach(session)),
  history: bulky("viewer", async (params, { store }) => ({ items: await reading.history(store, params) })),
  fetch: bulky("viewer", async (params, { store, sessions }) => ({
    data: (await sessions.dialogChunk(params)) ?? (await reading.chunk(store, params)),
  })),
  tree: bulky("viewer", (params, { store }) => reading.tree(store, params)),
  siblings: bulky("viewer", async (params, { store }) => ({ groups: await reading.siblings(store, params) })),
  readQueued: bulky("driver", async ({ session, id }, { store }) => {
    const { text, images } = await store.prompt(session, id);
    return { text, images };
  }),
  commands: ask("driver", async ({ session }, { sessions }) => ({
    commands: await sessions.use(session, driving.slashCommands),
  })),

  prompt: prompting("prompt"),
  steer: prompting("steer"),
  followUp: prompting("followUp"),
  edit: start("driver", (session, command, { text, images, item }) =>
    driving.submit(session, command, "prompt", { text, images: images ?? [], editing: { item, keepImages: !images } }),
  ),
  removeQueued: change("driver", (session, command, { id }) => driving.removeQueued(session, command, id)),
  // It does not wait its turn: stopping must work while a command or the store is slow.
  abort: change("driver", ({ runner }, { by }, { run }) => runner.abort(run, by)),
  resume: change("driver", driving.resume),
  answer: change("driver", (session, command, { dialog, answer }) => driving.answer(session, command, dialog, answer)),
  shell: start("driver", (session, command, params) =>
    driving.startShell(session, command, params.command, params.exclude ?? false),
  ),
  abortShell: change("driver", (session, _, { id }) => driving.abortShell(session, id)),
  compact: start("driver", (session, command, { instructions }) =>
    driving.startChore(session, command, { type: "compact", instructions }),
  ),
  navigate: start("driver", (session, command, { item, tip = false, summarize = false }) =>
    driving.startChore(session, command, { type: "navigate", item, tip, summarize }),
  ),

  setModel: change("owner", (session, command, { model }) =>
    configuring.tellAgent(session, command, (agent) => agent.setModel(model)),
  ),
  setThinkingLevel: change("owner", (session, command, { level }) =>
    configuring.tellAgent(session, command, (agent) => agent.setThinkingLevel(level)),
  ),
  setDirectory: change("owner", (session, command, { cwd }) => configuring.setDirectory(session, command, cwd)),
  setApprovals: change("owner", (session, command, { approvals }) =>
    configuring.choose(session, command, { approvals, allowedTools: [] }),
  ),
  setSpendingCap: change("owner", (session, command, { spendingCap }) =>
    configuring.choose(session, command, { spendingCap }),
  ),
  setTrust: change("owner", (session, command, { trusted, remember = false }) =>
    configuring.setTrust(session, command, trusted, remember),
  ),
  rename: change("owner", (session, command, { name }) => configuring.rename(session, command, name)),
  archive: change("owner", (session, command, { archived }) => configuring.choose(session, command, { archived })),
  reload: change("owner", configuring.reload),

  setName: act("viewer", ({ name }, { attachments }) => attachments.setName(name)),
  typing: act("driver", ({ session, typing }, { attachments }) => attachments.setTyping(session, typing)),
  share: ask("owner", async (options, { keyring, command, base }) => ({
    ...(await keyring.share(command, options)),
    base,
  })),
  links: bulky("owner", (filter, { keyring }) => keyring.links(filter)),
  revoke: act("owner", ({ link }, { keyring, command }) => keyring.revoke(command, link)),
  rotateToken: ask("owner", async (_, { keyring }) => ({ token: keyring.rotate() })),

  listFiles: inDirectory((confine, { path = "." }) => listFiles(confine, path)),
  readFile: inDirectory((confine, { path, offset = 0 }) => readChunk(confine, path, offset)),
  completePath: inDirectory(async (confine, { text }) => ({ paths: await completePath(confine, text) })),
  changes: inDirectory(changes),
  diff: inDirectory((confine, { path = "." }) => diff(confine, path)),
  browse: bulky("owner", ({ path }, { workspaces }) => browse(workspaces, path)),
};

const validators = new Map<string, Validator>(
  Object.entries(COMMANDS).map(([name, { params }]) => [name, Compile(params as TSchema)]),
);

export function isBulky(name: string): boolean {
  return validators.has(name) && TABLE[name as CommandName].bulky === true;
}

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

  const { role, run } = TABLE[name as CommandName] as Entry<unknown, unknown>;
  const { session, key } = params as { session?: string; key?: string };
  caller.pass.check(role, session);
  const command = { key, content: [name, params], by: caller.actor };
  const { services } = caller;
  return run(params, { ...caller, ...services, command, store: services.sessions.environment.store });
}

function ask<Input, Output>(role: Role, run: Run<Input, Output>): Entry<Input, Output> {
  return { role, run };
}

function bulky<Input, Output>(role: Role, run: Run<Input, Output>): Entry<Input, Output> {
  return { role, run, bulky: true };
}

/** A command with nothing to say in answer. */
function act<Input>(role: Role, run: (params: Input, context: Context) => void | Promise<void>): Entry<Input, object> {
  return ask(role, async (params, context) => {
    await run(params, context);
    return {};
  });
}

/** Changes a session, and answers with the revision that shows the change. */
function change<Input extends Target>(
  role: Role,
  apply: (session: Session, command: Command, params: Input) => Promise<void>,
): Entry<Input, { revision: number }> {
  return ask(role, (params, { sessions, command }) =>
    sessions.use(params.session, async (session) => {
      await apply(session, command, params);
      return { revision: session.revision };
    }),
  );
}

/** The same, for a command that also answers with the id of what it has started. */
function start<Input extends Target>(
  role: Role,
  begin: (session: Session, command: Command, params: Input) => Promise<string>,
): Entry<Input, { id: string; revision: number }> {
  return ask(role, (params, { sessions, command }) =>
    sessions.use(params.session, async (session) => {
      const id = await begin(session, command, params);
      return { id, revision: session.revision };
    }),
  );
}

function prompting(mode: PromptMode): Entry<Params<PromptMode>, Result<PromptMode>> {
  return start("driver", (session, command, { text, images = [] }) =>
    driving.submit(session, command, mode, { text, images }),
  );
}

function inDirectory<Input extends Target, Output>(
  read: (confine: Confine, params: Input) => Promise<Output>,
): Entry<Input, Output> {
  return bulky("driver", async (params, { sessions, dataDir }) => {
    const root = await sessions.use(params.session, (session) => session.checkDirectory());
    return read(new Confine(root, dataDir), params);
  });
}
