/** Making a session in a sandbox, moving one there, and allowing it a domain. */

import type { Params } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Actor } from "../../protocol/people.ts";
import type { Sandbox } from "../../protocol/snapshot.ts";
import type { Directories } from "../common/directories.ts";
import { isAddress, toDomain } from "../common/domains.ts";
import type { PierEntry } from "../common/entries.ts";
import { busy, misconfigured } from "../common/errors.ts";
import type { GitAuthor } from "../common/owner-limits.ts";
import { type Admitted, findSession, planNew, type Session, type SessionPlan } from "../session/index.ts";
import type { Command } from "../store/receipts.ts";
import { someOf } from "../workflow/wording.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { copyClone, type Made, makeClone, type Wanted } from "./clone.ts";
import type { Sandboxes } from "./sandboxes.ts";
import { takeOut } from "./taking-out.ts";

export class SandboxCommands {
  /** A sandbox has started on this machine, so no trial is needed before each clone. */
  private isKnownToWork = false;

  constructor(
    private readonly sandboxes: Sandboxes,
    private readonly workflow: Workflow,
  ) {}

  async create(params: Params<"create">, command: Command, allowed: Directories, author?: GitAuthor): Promise<string> {
    const { deps, sessions } = this.workflow;
    const { base, branch, label } = typeof params.worktree === "object" ? params.worktree : {};
    if (base !== undefined || branch !== undefined) {
      throw new PierError(
        "invalid_request",
        "A sandbox starts at the last commit, and names its own branch. Leave out base and branch.",
      );
    }
    let made: Made | undefined;
    const id = await sessions.create(command, async () => {
      const plan = await planNew(deps, params);
      made = await this.clone(allowed, {
        session: plan.session.id,
        directory: plan.session.cwd,
        label: params.name ?? label ?? "",
        author,
      });
      return placedIn(made, plan);
    });
    if (made?.leftOut.length) {
      const notice = leftOutNotice(made);
      await sessions.use(id, (session) => session.note(notice));
    }
    return id;
  }

  /** Sessions that shared a clone could run code in each other's sandboxes, through its `.pi/`. */
  async withOwnClone(plan: SessionPlan, sandbox: Sandbox, allowed: Directories): Promise<SessionPlan> {
    const { id, cwd } = plan.session;
    await allowed.checkSandbox(sandbox);
    return placedIn(await copyClone(this.sandboxes, { id, cwd, sandbox }, plan.facts.name ?? plan.preview ?? ""), plan);
  }

  /**
   * Resolves with the revision that shows the move.
   * @param allowed What the clone may have of the host. Default: the directories in which the session may run.
   */
  move({ session: id }: Params<"sandbox">, command: Command, allowed?: Directories): Promise<number> {
    const { sessions, terminals } = this.workflow;
    return sessions.use(id, async (session) => {
      await session.admit(command, async (admitted) => {
        session.assertNotHeld();
        const move = (): Promise<void> => this.moveNow(session, admitted, allowed ?? session.directories, command.by);
        if (admitted.state.sandbox) await admitted.commit(() => ({ receipt: admitted.receipt() }));
        // A terminal that opened meanwhile would be a shell outside the sandbox.
        else await terminals.betweenOpenings(id, move);
        return undefined;
      });
      await session.checkDirectory();
      return session.revision;
    });
  }

  /** Resolves with the revision that shows the change. */
  allowDomain({ session: id, domain: typed, allow }: Params<"allowDomain">, command: Command): Promise<number> {
    const domain = allow ? checkedDomain(typed) : (toDomain(typed) ?? typed);
    return this.workflow.sessions.use(id, async (session) => {
      await session.admit(command, async (admitted) => {
        await admitted.commit(() => {
          const { sandbox } = admitted.state;
          if (!sandbox) throw new PierError("invalid_request", "This session has no sandbox to limit its network.");
          const isOther = (other: string): boolean => other !== domain && other !== typed;
          const allowedDomains = [...sandbox.allowedDomains.filter(isOther), ...(allow ? [domain] : [])];
          if (allowedDomains.length > LIMITS.allowedDomains) {
            throw new PierError(
              "too_large",
              `A session can be allowed ${LIMITS.allowedDomains} domains. Remove some first.`,
            );
          }
          const changed = { ...sandbox, allowedDomains, refusedHosts: sandbox.refusedHosts.filter(isOther) };
          return { state: { sandbox: changed }, receipt: admitted.receipt() };
        });
        await this.sandboxes.allow(id, admitted.state.sandbox?.allowedDomains ?? []);
        return undefined;
      });
      return session.revision;
    });
  }

  takeOut(params: Params<"takeOut">, command: Command): ReturnType<typeof takeOut> {
    return takeOut(this.sandboxes, this.workflow, params, command);
  }

  findProblem(): Promise<string | null> {
    return this.sandboxes.findProblem();
  }

  private async moveNow(session: Session, admitted: Admitted, allowed: Directories, by: Actor): Promise<void> {
    const { deps, terminals } = this.workflow;
    const { cwd } = session.read().snapshot;
    const { state, id } = admitted;
    if (state.chat) throw new PierError("invalid_request", "A chat conversation has no shell to sandbox.");
    if (state.run || state.shells.length > 0) throw busy();
    await admitted.unloadAgent();
    // An earlier move may have been stored, though its answer was lost. Its clone must not be replaced.
    const stored = await findSession(deps.store, id);
    if (stored.state.sandbox) throw busy();
    const directory = await allowed.resolve(cwd);
    const label = state.name ?? state.preview ?? "";
    const made = await this.clone(allowed, { session: id, directory, label, author: session.limits?.gitAuthor });
    // Later entries could name any file, so this is the last time at which these can be removed. A member's could already.
    if (session.limits?.hasHost !== false) await deps.transcripts.removeOutputFiles(stored, deps.store.entries(id));

    terminals.endSession(id);
    const text = `${by.name} moved the session into a sandbox. It now works in ${made.cwd}, and no longer changes ${cwd}.`;
    const notices = [
      { type: "notice", code: "sandboxed", text, by } as const,
      ...(made.leftOut.length > 0 ? [leftOutNotice(made)] : []),
    ];
    const change = {
      cwd: made.cwd,
      state: { sandbox: made.sandbox, worktree: undefined, trusted: null },
      receipt: admitted.receipt(),
    };
    await admitted.append(notices, () => change);
  }

  private async clone(allowed: Directories, wanted: Wanted): Promise<Made> {
    const problem = this.isKnownToWork ? null : await this.sandboxes.findProblem();
    if (problem !== null) throw misconfigured(problem);
    this.isKnownToWork = true;
    return makeClone(this.sandboxes, allowed, wanted);
  }
}

function placedIn({ cwd, sandbox }: Made, plan: SessionPlan): SessionPlan {
  return { ...plan, session: { ...plan.session, cwd }, choices: { ...plan.choices, worktree: undefined, sandbox } };
}

function leftOutNotice({ leftOut }: Made): PierEntry {
  const text = `These were not copied into the sandbox, being too large, unreadable or another repository: ${someOf(leftOut)}.`;
  return { type: "notice", code: "not_copied", text };
}

function checkedDomain(typed: string): string {
  const domain = toDomain(typed);
  if (domain === undefined) {
    throw new PierError("invalid_request", "Give a domain such as registry.npmjs.org, or *.github.com.");
  }
  if (!isAddress(domain)) return domain;
  const advice = "If you mean it, start the server with --allow-domain for it.";
  throw new PierError(
    "invalid_request",
    `${domain} is an address, which may be a service that trusts this machine. ${advice}`,
  );
}
