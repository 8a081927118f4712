/** The table of commands, each with the least role that may give it. Every way in goes through `dispatch.ts`. */

import type { CommandName, Params, Result } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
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
import { search } from "../session/search.ts";
import type { Attachments } from "./attachments.ts";
import { act, ask, bulky, type Context, change, chatting, type Entry, start, type Target } from "./entries.ts";

export const TABLE: { [Name in CommandName]: Entry<Params<Name>, Result<Name>> } = {
  list: bulky("viewer", (filter, { sessions, pass }) => sessions.list({ ...filter, only: pass.only })),
  watchList: act("viewer", ({ watch }, context) => watching(context).watchList(watch)),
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

  attach: ask("viewer", async ({ session, head }, context) => ({
    revision: await watching(context).attach(session, head ?? null),
  })),
  detach: act("viewer", ({ session }, context) => watching(context).detach(session)),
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
    commands: await (await sessions.use(session, driving.awake)).commands(),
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
  setDirectory: ask("owner", async ({ session: id, cwd }, { sessions, command }) => {
    // In a cluster, this refusal sends the command to a node that has the directory.
    await sessions.environment.directories.resolve(cwd);
    return sessions.bringHere(id, async (session) => {
      await configuring.setDirectory(session, command, cwd);
      return { revision: session.revision };
    });
  }),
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

  setName: act("viewer", ({ name }, context) => watching(context).setName(name)),
  typing: act("driver", ({ session, typing }, context) => watching(context).setTyping(session, typing)),
  share: ask("owner", async (options, { keyring, command, base }) => ({
    ...(await keyring.share(command, options)),
    base,
  })),
  links: bulky("owner", (filter, { keyring }) => keyring.links(filter)),
  revoke: act("owner", ({ link }, { keyring, command }) => keyring.revoke(command, link)),
  rotateToken: ask("owner", async (_, { keyring }) => ({ token: await keyring.rotate() })),

  readChat: bulky("owner", (params, context) => chatting(context).read(params)),
  redeliver: ask("owner", async ({ session }, context) => ({
    revision: await chatting(context).redeliver(session, context.command),
  })),

  listFiles: inDirectory((confine, { path = "." }) => listFiles(confine, path)),
  readFile: inDirectory((confine, { path, offset = 0 }) => readChunk(confine, path, offset)),
  completePath: inDirectory(async (confine, { text }) => ({ paths: await completePath(confine, text) })),
  changes: inDirectory(changes),
  diff: inDirectory((confine, { path = "." }) => diff(confine, path)),
  browse: bulky("owner", ({ path }, { workspaces }) => browse(workspaces, path)),
};

function watching({ attachments }: Context): Attachments {
  if (!attachments) throw new PierError("invalid_request", "That command needs a connection to /ws.");
  return attachments;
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
    const root = await sessions.peek(params.session, (session) => session.checkDirectory());
    return read(new Confine(root, dataDir), params);
  });
}
