/** Joins sessions to the work on their directories. It holds what lasts between the commands in this folder. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { FILES } from "../../local/paths.ts";
import type { PierEntry } from "../common/entries.ts";
import { SessionFolders } from "../common/session-folders.ts";
import { recordsFolder } from "../common/worktree-records.ts";
import type { Deps, DirectoryHooks, Sessions, StoredView } from "../session/index.ts";
import { Confine } from "../workspace/confine.ts";
import { Checkpoints } from "./checkpoints/checkpoints.ts";
import type { FileWork } from "./file-work.ts";
import type { Operation, OperationParams, OperationResult } from "./operation-schemas.ts";
import { OPERATIONS } from "./operations.ts";
import { Running } from "./running.ts";
import { Terminals } from "./terminals.ts";

export interface WorkflowSettings {
  /** The real path of the folder for checkpoints and the like: the data directory, or a temporary one. */
  folder: string;
  checkpoints: boolean;
}

export class Workflow implements DirectoryHooks, FileWork {
  readonly running: Running;
  readonly checkpoints: Checkpoints;
  readonly attachments: SessionFolders;
  readonly terminals: Terminals;
  /** No worktree may be made before this resolves, since it would be taken for one that a crash left half made. */
  worktreesRecovered = Promise.resolve();

  constructor(
    readonly deps: Deps,
    readonly sessions: Sessions,
    readonly settings: WorkflowSettings,
  ) {
    this.running = new Running(deps);
    this.checkpoints = new Checkpoints(deps, this.running, settings.folder);
    this.terminals = new Terminals(deps, sessions, (cwd) => this.checkpoints.turns.markShared(cwd));
    this.attachments = new SessionFolders(join(settings.folder, FILES.attachments));
  }

  /** The session's directory, checked. */
  async confineOf(session: string): Promise<Confine> {
    return new Confine(await this.sessions.peek(session, (one) => one.checkDirectory()), this.settings.folder);
  }

  operate<Name extends Operation>(name: Name, params: OperationParams<Name>): Promise<OperationResult<Name>> {
    return OPERATIONS[name](this, params);
  }

  runStarted({ session, state }: StoredView, root: string): number {
    return state.chat ? 0 : this.running.add(session.id, root);
  }

  async beforeTools(view: StoredView, root: string, prompt: string | undefined): Promise<void> {
    if (this.takesCheckpoints(view)) await this.checkpoints.turns.beforeTools(view, root, prompt);
  }

  /** What a person changes in a shell must show among the changes since the session began. */
  async beforeShell(view: StoredView, root: string): Promise<void> {
    this.checkpoints.turns.markShared(root);
    if (this.takesCheckpoints(view)) await this.checkpoints.turns.markStart(view, root);
  }

  afterWork(session: string): Promise<PierEntry[]> {
    return this.checkpoints.turns.end(session);
  }

  runEnded(session: string): void {
    this.running.remove(session);
    // An interrupted run has had no `afterWork`.
    void this.checkpoints.turns.end(session);
  }

  sessionEnded(session: string, root: string, deleted: boolean): void {
    this.terminals.endSession(session);
    if (!deleted) return;
    const { stores } = this.checkpoints;
    void stores.tidy(stores.placeOf(root).store);
    // If this fails, the next sweep removes them.
    this.attachments.remove(session).catch(() => {});
  }

  /** Finishes what a crash cut short, beside the server's other work. */
  recover(): void {
    const { store, log } = this.deps;
    const { folder } = this.settings;
    this.checkpoints
      .recover((session, notice) => this.sessions.use(session, (one) => one.note(notice)))
      .catch((err: unknown) => log.warn({ err }, "could not read the checkpoints"));
    if (!existsSync(recordsFolder(folder))) return;
    this.worktreesRecovered = import("./worktree-records.ts")
      .then(({ recoverWorktrees }) => recoverWorktrees(store, folder))
      .catch((err: unknown) => log.warn({ err }, "could not clean up an unfinished worktree"));
  }

  async close(): Promise<void> {
    await Promise.all([this.checkpoints.close(), this.terminals.endAll()]);
  }

  /** A chat conversation has no tools that change a directory. */
  private takesCheckpoints({ state }: StoredView): boolean {
    return this.settings.checkpoints && !state.chat;
  }
}
