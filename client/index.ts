/** `pi-pier/client`: the client library, for browsers and Node. */

export type { Attachment, Diagnosis, Image, Imported, ListedModel } from "../protocol/commands.ts";
export type { Device } from "../protocol/devices.ts";
export type { Answer, Dialog, Notification, Panel } from "../protocol/dialogs.ts";
export { type ErrorCode, PierError } from "../protocol/errors.ts";
export type { ChangedFile, FileEntry, Hit, PiSession, SlashCommand, TreeNode } from "../protocol/finding.ts";
export type { Block, Item, Reference, Usage } from "../protocol/items.ts";
export { LIMITS } from "../protocol/limits.ts";
export type { LiveBlock, LiveItem } from "../protocol/live.ts";
export type {
  EndpointChange,
  EndpointListing,
  EndpointModel,
  EndpointTest,
  ModelEndpoint,
  ModelProvider,
  ModelSetupActivity,
  ModelSetupView,
  ProviderSignIn,
  SignInMethod,
} from "../protocol/model-setup.ts";
export type { PushMessage } from "../protocol/notify.ts";
export type { Access, Actor, GuestRole, Link, Person, Presence, Role, UserName } from "../protocol/people.ts";
export { isEmptyReply, isFailedReply } from "../protocol/replies.ts";
export type { RunOutcome } from "../protocol/result.ts";
export type {
  Approvals,
  ExtensionError,
  Hold,
  Model,
  OpenTerminal,
  QueueEntry,
  Sandbox,
  SessionPage,
  SessionSummary,
  Snapshot,
  ThinkingLevel,
  Worktree,
} from "../protocol/snapshot.ts";
export type { AuditEvent, ListedDomain, ListedUser, Rights, Share, UsageRow, User } from "../protocol/team.ts";
export type { BranchStatus } from "../protocol/workspace/review.ts";
export type { TerminalSize } from "../protocol/workspace/terminals.ts";
export type { PreviewedFile, Restore, Restored, RestorePreview } from "../protocol/workspace/undo.ts";
export type { WorktreeStatus } from "../protocol/workspace/worktrees.ts";
export type { Workspace } from "../protocol/workspaces.ts";
export type { ConnectOptions } from "./connect-options.ts";
export type { Status } from "./connection/reconnect.ts";
export { type Devices, type PairOptions, pair } from "./devices.ts";
/** @internal */
export type { KeptServer, KeptSession, KeptState } from "./kept.ts";
export type { ModelSetup } from "./model-setup.ts";
export type { Outbox, PendingCommand } from "./outbox.ts";
export type { OutboxStorage } from "./outbox-storage.ts";
export {
  type CreateOptions,
  connect,
  type ForkOptions,
  type Pier,
  type ShareOptions,
} from "./pier.ts";
export type { Push } from "./push.ts";
export type { View } from "./replica.ts";
export type { PromptOptions, Session } from "./session.ts";
export type { CommandOptions } from "./session-commands.ts";
export type { ListView, SessionList } from "./session-list.ts";
export type { Team } from "./team.ts";
export type { ChangesOptions, DiffOptions, Files } from "./workspace/files.ts";
export { projectOf } from "./workspace/project.ts";
export type { RestoreOptions, RewindOptions } from "./workspace/restores.ts";
export type { SessionSandbox } from "./workspace/sandbox.ts";
export type { Terminal, TerminalListener } from "./workspace/terminal.ts";
export type { Terminals } from "./workspace/terminals.ts";
