/** Joins sessions to the work on their directories. It holds what lasts between the commands in this folder. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { FILES } from "../../local/paths.ts";
import type { PierEntry } from "../common/entries.ts";
import { notInSandbox } from "../common/sandbox.ts";
import { SessionFolders } from "../common/session-folders.ts";
import { recordsFolder } from "../common/worktree-records.ts";
import {
  type Deps,
  type DirectoryHooks,
  findSession,
  type Session,
  type Sessions,
  type StoredView,
} from "../session/index.ts";
import { Confine } from "../workspace/confine.ts";
import { TerminalProcess } from "../workspace/terminals/process.ts";
import { Checkpoints } from "./checkpoints/checkpoints.ts";
import type { FileWork } from "./file-work.ts";
import type { Operation, OperationParams, OperationResult } from "./operation-schemas.ts";
import { OPERATIONS } from "./operations.ts";
import { Running } from "./running.ts";
import type { Sandboxing } from "./sandboxing.ts";
import { type StartTerminals, Terminals } from "./terminals.ts";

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
  /** The sessions whose runs have asked for tools in a sandbox. */
  private readonly sandboxedRuns = new Set<string>();
  /** No worktree may be made before this resolves, since it would be taken for one that a crash left half made. */
  worktreesRecovered = Promise.resolve();

  constructor(
    readonly deps: Deps,
    readonly sessions: Sessions,
    readonly settings: WorkflowSettings,
    /** Loads the code of the sandboxes when it is first needed. Rejects if this server cannot have any. */
    private readonly sandboxes: () => Promise<Sandboxing>,
  ) {
    this.running = new Running(deps);
    this.checkpoints = new Checkpoints(deps, this.running, settings.folder);
    this.terminals = new Terminals(
      deps,
      sessions,
      (cwd) => this.checkpoints.turns.markShared(cwd),
      (session, cwd) => this.starterFor(session, cwd),
    );
    this.attachments = new SessionFolders(join(settings.folder, FILES.attachments));
  }

  /** The session's directory, checked. It is refused for a sandboxed session, whose files only its sandbox may touch. */
  confineOf(id: string): Promise<Confine> {
    return this.sessions.peek(id, async (session) => {
      const root = await session.checkDirectory();
      if (this.deps.directories.isInSandboxes(root)) throw notInSandbox("That cannot be done with its directory");
      return new Confine(root, this.settings.folder);
    });
  }

  /** Runs an operation here or, for a sandboxed session, in its sandbox. */
  async operate<Name extends Operation>(name: Name, params: OperationParams<Name>): Promise<OperationResult<Name>> {
    const {
      id,
      state: { sandbox },
    } = await findSession(this.deps.store, params.session);
    if (!sandbox) return OPERATIONS[name](this, params);
    const cwd = await this.sessions.peek(id, (session) => session.checkDirectory());
    return (await this.sandboxes()).operate({ id, cwd, sandbox }, name, params);
  }

  promptArrived(view: StoredView, root: string): void {
    if (this.takesCheckpoints(view) && !view.state.sandbox) this.checkpoints.turns.prepare(root);
  }

  runStarted({ session, state }: StoredView, root: string): number {
    return state.chat ? 0 : this.running.add(session.id, root);
  }

  async beforeTools(view: StoredView, root: string, prompt: string | undefined): Promise<void> {
    if (!this.takesCheckpoints(view)) return;
    const {
      session: { id },
      state: { sandbox },
    } = view;
    if (!sandbox) return this.checkpoints.turns.beforeTools(view, root, prompt);
    this.sandboxedRuns.add(id);
    await this.running.whenFree(root);
    await (await this.sandboxes()).beforeTools({ id, cwd: root, sandbox }, prompt);
  }

  /** What a person changes in a shell must show among the changes since the session began. */
  async beforeShell(view: StoredView, root: string): Promise<void> {
    this.checkpoints.turns.markShared(root);
    if (!this.takesCheckpoints(view)) return;
    const { sandbox } = view.state;
    if (sandbox) await (await this.sandboxes()).beforeShell({ id: view.session.id, cwd: root, sandbox });
    else await this.checkpoints.turns.markStart(view, root);
  }

  afterWork(session: string): Promise<PierEntry[]> {
    if (!this.sandboxedRuns.delete(session)) return this.checkpoints.turns.end(session);
    return this.sandboxes().then((sandboxes) => sandboxes.afterWork(session));
  }

  runEnded(session: string): void {
    this.running.remove(session);
    // An interrupted run has had no `afterWork`.
    void this.afterWork(session);
  }

  sessionEnded(session: string, root: string, deleted: boolean): void {
    this.terminals.endSession(session);
    if (this.deps.directories.isInSandboxes(root)) {
      this.sandboxes().then(
        (sandboxes) => sandboxes.sessionEnded(session, deleted),
        () => {},
      );
    }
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

  private async starterFor({ id, state: { sandbox } }: Session, cwd: string): Promise<StartTerminals> {
    if (!sandbox) return (listener) => new TerminalProcess(listener);
    const sandboxes = await this.sandboxes();
    return (listener) => sandboxes.startTerminals({ id, cwd, sandbox }, listener);
  }

  /** A chat conversation has no tools that change a directory. */
  private takesCheckpoints({ state }: StoredView): boolean {
    return this.settings.checkpoints && !state.chat;
  }
}
