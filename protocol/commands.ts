/** What each command takes and answers. */

import Type, { type Static } from "typebox";
import { Applied, command, flag, key, Nothing, Path } from "./command.ts";
import { PAIRING } from "./devices.ts";
import { Answer } from "./dialogs.ts";
import { FileEntry, Hit, PiSession, SlashCommand, TreeNode } from "./finding.ts";
import { HOLDING } from "./holding.ts";
import { Item } from "./items.ts";
import { LIMITS } from "./limits.ts";
import { MODEL_SETUP } from "./model-setup.ts";
import { NOTIFYING } from "./notify.ts";
import { GuestRole, Link, Role } from "./people.ts";
import { Bytes, Count, DisplayName, Id, Nullable, STRICT, Time } from "./scalars.ts";
import { Approvals, ExtensionError, Model, SessionPage, ThinkingLevel } from "./snapshot.ts";
import { ACCOUNTS } from "./team.ts";
import { REVIEWING } from "./workspace/review.ts";
import { SANDBOXING } from "./workspace/sandbox.ts";
import { TERMINALS } from "./workspace/terminals.ts";
import { UNDOING } from "./workspace/undo.ts";
import { ForkWorktree, NewWorktree, WORKTREES } from "./workspace/worktrees.ts";
import { WORKSPACES } from "./workspaces.ts";

export const Image = Type.Object(
  { mimeType: Type.Enum(["image/png", "image/jpeg", "image/gif", "image/webp"]), data: Bytes },
  STRICT,
);
export type Image = Static<typeof Image>;

/** Any file. The server keeps it beside the session, and adds its path to the prompt's text. */
export const Attachment = Type.Object({ name: Type.String({ minLength: 1, maxLength: 1000 }), data: Bytes }, STRICT);
export type Attachment = Static<typeof Attachment>;

const Name = Type.String({ maxLength: LIMITS.nameLength });

/** "provider/id", or an id that only one provider has. */
const ModelName = Type.String({ minLength: 1, maxLength: 500 });

const cursor = Type.Optional(Type.String({ maxLength: 1000 }));

const Dollars = Type.Number({ minimum: 0 });

/** `id` names the queued prompt, the run or the live item that the command made. */
const Started = Type.Object({ id: Id, revision: Count });

const prompt = {
  session: Id,
  key,
  text: Type.String(),
  images: Type.Optional(Type.Array(Image, { maxItems: LIMITS.promptImages })),
  files: Type.Optional(Type.Array(Attachment, { maxItems: LIMITS.promptFiles })),
  /** If an extension has failed to load, a dialog asks whether to run the prompt without it. */
  askIfExtensionsFail: flag,
};

/** The answer to importing one of pi's session files. */
export const Imported = Type.Object({
  session: Id,
  /** How many of the file's entries were new. */
  added: Count,
  warnings: Type.Array(Type.String()),
});
export type Imported = Static<typeof Imported>;

export const ListedModel = Type.Object({
  ...Model.properties,
  /** The model is outside pi's `enabledModels` setting. It can still be chosen. */
  outOfScope: Type.Optional(Type.Boolean()),
});
export type ListedModel = Static<typeof ListedModel>;

/** What `pier doctor` reports of the server. */
export const Diagnosis = Type.Object({
  /** Null if the agents run in the server's own process. */
  workers: Nullable(
    Type.Object({
      running: Count,
      limit: Count,
      /** How many sessions are waiting for a worker. */
      waiting: Count,
      lastFailure: Nullable(Type.Object({ time: Time, message: Type.String() })),
    }),
  ),
  /** From loading the user's extensions, and those of the first workspace if it is trusted. */
  extensionErrors: Type.Array(ExtensionError),
  /** From starting a sandbox as a trial. `problem` says what to install or change. */
  sandbox: Type.Optional(Type.Object({ required: Type.Boolean(), problem: Nullable(Type.String()) })),
});
export type Diagnosis = Static<typeof Diagnosis>;

const MANAGING = {
  /** With `user`, an admin lists that person's sessions. */
  list: command({ cursor, archived: flag, user: Type.Optional(Id) }, SessionPage),
  watchList: command({ watch: Type.Boolean() }, Nothing),
  search: command(
    { query: Type.String({ maxLength: LIMITS.queryLength }), session: Type.Optional(Id), cursor },
    Type.Object({
      hits: Type.Array(Hit),
      next: Nullable(Type.String()),
      /** The index is still catching up with an import, so some items may be missing. */
      indexing: Type.Optional(Type.Boolean()),
    }),
  ),
  /** With `session`, the list also has the models that its project provides. */
  models: command({ session: Type.Optional(Id) }, Type.Object({ models: Type.Array(ListedModel) })),
  diagnose: command({}, Diagnosis),
  create: command(
    {
      key,
      name: Type.Optional(Name),
      cwd: Type.Optional(Path),
      model: Type.Optional(ModelName),
      thinkingLevel: Type.Optional(ThinkingLevel),
      approvals: Type.Optional(Approvals),
      spendingCap: Type.Optional(Dollars),
      worktree: Type.Optional(NewWorktree),
      sandbox: flag,
    },
    Type.Object({ session: Id }),
  ),
  fork: command(
    {
      session: Id,
      key,
      item: Type.Optional(Id),
      before: flag,
      name: Type.Optional(Name),
      worktree: Type.Optional(ForkWorktree),
    },
    Type.Object({ session: Id }),
  ),
  piSessions: command({ cursor }, Type.Object({ sessions: Type.Array(PiSession), next: Nullable(Type.String()) })),
  importPiSession: command({ file: Path, repair: Type.Optional(Type.Boolean()) }, Imported),
  delete: command({ session: Id, key }, Nothing),
};

const READING = {
  /** `role` is the caller's in this session, if that is not the one in the greeting. */
  attach: command(
    { session: Id, head: Type.Optional(Id) },
    Type.Object({ ...Applied.properties, role: Type.Optional(Role) }),
  ),
  detach: command({ session: Id }, Nothing),
  history: command({ session: Id, from: Id, newer: flag }, Type.Object({ items: Type.Array(Item) })),
  fetch: command({ session: Id, value: Id, offset: Type.Optional(Count) }, Type.Object({ data: Bytes })),
  tree: command({ session: Id, cursor }, Type.Object({ nodes: Type.Array(TreeNode), next: Nullable(Type.String()) })),
  siblings: command(
    { session: Id, items: Type.Array(Id, { maxItems: LIMITS.pageItems }) },
    Type.Object({ groups: Type.Array(Type.Array(TreeNode)) }),
  ),
  readQueued: command({ session: Id, id: Id }, Type.Object({ text: Type.String(), images: Type.Array(Image) })),
  commands: command({ session: Id }, Type.Object({ commands: Type.Array(SlashCommand) })),
};

const DRIVING = {
  prompt: command(prompt, Started),
  steer: command(prompt, Started),
  followUp: command(prompt, Started),
  edit: command({ ...prompt, item: Id }, Started),
  editQueued: command({ session: Id, key, id: Id, text: Type.String() }, Applied),
  removeQueued: command({ session: Id, key, id: Id }, Applied),
  abort: command({ session: Id, run: Id }, Applied),
  resume: command({ session: Id, key }, Applied),
  retry: command({ session: Id, key, item: Id }, Applied),
  answer: command({ session: Id, key, dialog: Id, answer: Answer }, Applied),
  shell: command({ session: Id, key, command: Type.String(), exclude: flag }, Started),
  abortShell: command({ session: Id, id: Id }, Applied),
  compact: command(
    { session: Id, key, instructions: Type.Optional(Type.String({ maxLength: LIMITS.reasonLength })) },
    Started,
  ),
  navigate: command({ session: Id, key, item: Id, tip: flag, summarize: flag }, Started),
};

const CONFIGURING = {
  setModel: command({ session: Id, key, model: ModelName }, Applied),
  setThinkingLevel: command({ session: Id, key, level: ThinkingLevel }, Applied),
  setDirectory: command({ session: Id, key, cwd: Path }, Applied),
  setApprovals: command({ session: Id, key, approvals: Approvals }, Applied),
  setSpendingCap: command({ session: Id, key, spendingCap: Nullable(Dollars) }, Applied),
  setTrust: command({ session: Id, key, trusted: Type.Boolean(), remember: flag }, Applied),
  rename: command({ session: Id, key, name: Name }, Applied),
  archive: command({ session: Id, key, archived: Type.Boolean() }, Applied),
  reload: command({ session: Id, key }, Applied),
};

const SHARING = {
  setName: command({ name: DisplayName }, Nothing),
  typing: command({ session: Id, typing: Type.Boolean() }, Nothing),
  share: command(
    {
      session: Id,
      key,
      role: Type.Optional(GuestRole),
      expiresInMs: Type.Optional(Type.Integer({ minimum: 1, maximum: 1e13 })),
      label: Type.Optional(DisplayName),
    },
    /** `base` is the server's public URL, if the server knows it. */
    Type.Object({ link: Link, token: Type.String(), base: Nullable(Type.String()) }),
  ),
  links: command(
    { session: Type.Optional(Id), cursor },
    Type.Object({ links: Type.Array(Link), next: Nullable(Type.String()) }),
  ),
  revoke: command({ key, link: Id }, Nothing),
  rotateToken: command({}, Type.Object({ token: Type.String() })),
};

const truncated = Type.Boolean();

const BROWSING = {
  listFiles: command(
    { session: Id, path: Type.Optional(Path) },
    Type.Object({ entries: Type.Array(FileEntry), truncated }),
  ),
  readFile: command(
    { session: Id, path: Path, offset: Type.Optional(Count) },
    Type.Object({ data: Bytes, size: Count }),
  ),
  completePath: command({ session: Id, text: Path }, Type.Object({ paths: Type.Array(Type.String()) })),
  browse: command(
    { path: Type.Optional(Path) },
    Type.Object({
      path: Nullable(Type.String()),
      parent: Nullable(Type.String()),
      directories: Type.Array(Type.String()),
      truncated,
    }),
  ),
};

export const ChatLayer = Type.Enum(["messages", "replies", "memory", "rules", "audit"]);
export type ChatLayer = Static<typeof ChatLayer>;

const CHATTING = {
  readChat: command(
    { session: Id, layer: ChatLayer, before: Type.Optional(Count) },
    Type.Object({ records: Type.Array(Type.Record(Type.String(), Type.Unknown())), next: Nullable(Count) }),
  ),
  redeliver: command({ session: Id, key }, Applied),
};

export const COMMANDS = {
  ...MANAGING,
  ...READING,
  ...DRIVING,
  ...CONFIGURING,
  ...MODEL_SETUP,
  ...SHARING,
  ...PAIRING,
  ...ACCOUNTS,
  ...NOTIFYING,
  ...BROWSING,
  ...WORKSPACES,
  ...REVIEWING,
  ...UNDOING,
  ...WORKTREES,
  ...SANDBOXING,
  ...TERMINALS,
  ...HOLDING,
  ...CHATTING,
};

export type CommandName = keyof typeof COMMANDS;
export type Params<Name extends CommandName> = Static<(typeof COMMANDS)[Name]["params"]>;
export type Result<Name extends CommandName> = Static<(typeof COMMANDS)[Name]["result"]>;
