/**
 * Checks a session's directory. The directory can vanish or be replaced at any time, and after a restart it may be
 * outside the server's workspaces.
 */

import { PierError } from "../../protocol/errors.ts";
import type { Trust } from "../../protocol/snapshot.ts";
import { settlesWithin } from "../common/clock.ts";
import type { Directories } from "../common/directories.ts";
import type { Deps } from "./deps.ts";
import { trustOf } from "./port/jobs.ts";
import type { StoredState } from "./stored-state.ts";

const TRUST_WAIT_MS = 3000;

export class SessionDirectory {
  /** Why the session cannot run in its directory, as of the last check. */
  problem: string | null = null;
  /** Whether the project's own `.pi/` is loaded. */
  trust: Trust | null = null;
  private lastCheck: { cwd: string; real: string } | undefined;
  /** The identity of the directory that was at the session's path when the agent last began to work. */
  private identity: string | undefined;
  private lastAsked: Promise<unknown> | undefined;

  constructor(
    private readonly deps: Deps,
    private readonly stored: StoredState,
    private readonly listener: { changed(): void; isAgentLoaded(): boolean },
  ) {}

  /** The directory's real path, as of the last check. An imported session may name it through a link. */
  get root(): string {
    const { cwd } = this.stored.session;
    return this.lastCheck?.cwd === cwd ? this.lastCheck.real : cwd;
  }

  /** Where this session may run. */
  get allowed(): Directories {
    return this.stored.limits?.directories ?? this.deps.directories;
  }

  /** The server or the owner's account requires a sandbox, and this session has none. */
  get lacksSandbox(): boolean {
    const { sandbox, chat } = this.stored.state;
    const isRequired = this.deps.requiresSandbox === true || this.stored.limits?.needsSandbox === true;
    return isRequired && !sandbox && !chat;
  }

  /** Resolves with the directory's real path, or rejects with `bad_directory`. */
  async check(): Promise<string> {
    const { session } = this.stored;
    const before = this.problem;
    try {
      const real = await this.resolve();
      this.problem = null;
      this.lastCheck = { cwd: session.cwd, real };
      return real;
    } catch (error) {
      this.problem = this.lacksSandbox
        ? `This ${this.deps.requiresSandbox ? "server" : "account"} runs sessions only in a sandbox. The owner can move this one into one.`
        : this.describeProblem();
      throw new PierError("bad_directory", this.problem, { cause: error });
    } finally {
      if (this.problem !== before) {
        this.listener.changed();
        await this.refreshTrust();
      }
    }
  }

  /** Checks the directory, and asks pi again whether the directory is trusted. Never rejects. */
  async refresh(): Promise<void> {
    await this.check().catch(() => {});
    await this.refreshTrust();
  }

  /** Does nothing while an agent is loaded, since an agent keeps the trust that it was loaded with. */
  async refreshTrust(): Promise<void> {
    if (this.listener.isAgentLoaded()) return;
    const asking = this.askForTrust();
    this.lastAsked = asking;
    const shown = asking.then((trust) => {
      if (this.lastAsked !== asking || trust === this.trust) return;
      this.trust = trust;
      this.listener.changed();
    });
    // The session must stay readable if pi answers slowly or not at all. A late answer is shown when it comes.
    await settlesWithin(this.deps.clock, TRUST_WAIT_MS, shown);
  }

  /** Checks the directory before a run, and remembers its identity for `checkUnchanged`. */
  async checkAndRemember(): Promise<void> {
    const real = await this.check();
    this.identity = await this.deps.directories.identify(this.stored.state.sandbox?.root ?? real);
  }

  /**
   * Checks, during a run, that the directory is still the same one. Checking the path is not enough, because a
   * directory can be removed and created again, empty, between two checks.
   */
  async checkUnchanged(): Promise<void> {
    const before = this.identity;
    await this.checkAndRemember();
    if (before === undefined || before === this.identity) return;
    const what = `The session's directory, ${this.stored.session.cwd}, was moved or removed, and another is in its place.`;
    throw new PierError("bad_directory", `${what} Resume to go on in the new one, or move the session first.`);
  }

  /** Checks can overlap, so one that began under earlier limits must not have the last word. */
  private async resolve(): Promise<string> {
    const version = this.stored.limits?.version;
    const resolving = this.resolveOnce();
    await resolving.catch(() => {});
    return version === this.stored.limits?.version ? resolving : this.resolve();
  }

  /** A sandboxed session's path is given as it is, since only the sandbox may follow the links in it. */
  private async resolveOnce(): Promise<string> {
    const directories = this.allowed;
    const { session, state } = this.stored;
    if (this.lacksSandbox) throw new Error("The session has no sandbox.");
    if (!state.sandbox) return directories.resolve(session.cwd);
    await directories.checkSandbox(state.sandbox);
    return session.cwd;
  }

  /** Guests can read this too, so it does not list the workspaces. */
  private describeProblem(): string {
    const { session, state, limits } = this.stored;
    if (limits && state.sandbox && !limits.directories.allows(state.sandbox.source)) {
      const lost = `This session cannot run, since its owner no longer has the workspace of ${state.sandbox.source}.`;
      return `${lost} Its work is kept, and an admin can give the workspace back.`;
    }
    return `This session cannot run in its directory, ${session.cwd}. ${this.advice()}`;
  }

  private advice(): string {
    const { sandbox, worktree } = this.stored.state;
    const whose = this.stored.limits ? "its owner's" : "the server's";
    if (sandbox) return "Its sandbox has been removed, or its project is outside the workspaces.";
    return worktree
      ? "Its worktree has been removed, or its project is outside the workspaces. The owner can restore it, or move the session."
      : `It is missing, or outside ${whose} workspaces. The owner can move the session to another.`;
  }

  private async askForTrust(): Promise<Trust | null> {
    const { session, state } = this.stored;
    // A project's code needs no trust where it is contained.
    return this.problem || state.sandbox ? null : trustOf(this.deps, session.cwd, state.trusted);
  }
}
