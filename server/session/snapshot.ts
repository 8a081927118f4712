import type { HolderStatus } from "../../protocol/holding.ts";
import type { Hold } from "../../protocol/snapshot.ts";
import type { StoredHold } from "../common/state.ts";
import type { Parts } from "./commands/parts.ts";
import type { SnapshotParts } from "./live/broadcaster.ts";

/** Builds the snapshot that viewers see from the session's parts. */
export function snapshotOf({ id, stored, live, runner, directory, holder }: Parts): SnapshotParts {
  const { state, queue, recent, session, approvals } = stored;
  const { activity, items, dialogs, phaseSince, silence, othersRunning } = live;
  const { hold, otherBranch } = state;
  const run = runner.run ?? holder.run;
  // A terminal works in a directory of its own machine.
  const directoryProblem = hold ? null : directory.problem;
  const { problem } = runner.recoverer;
  const working = state.run?.task.type === "compact" ? "compacting" : "running";
  return {
    page: recent,
    live: items.all,
    state: {
      session: id,
      head: state.head,
      branch: state.branch,
      name: state.name,
      preview: state.preview,
      cwd: session.cwd,
      ...(state.worktree && { worktree: state.worktree }),
      ...(state.sandbox && { sandbox: state.sandbox }),
      archived: state.archived,
      phase: activity?.phase ?? (run ? working : "idle"),
      ...((activity || run) && { phaseSince }),
      ...(silence.since !== undefined && { silentSince: silence.since }),
      ...live.startup.shown,
      run,
      ...(othersRunning > 0 && { othersRunning }),
      retry: activity?.phase === "retrying" ? activity.retry : null,
      model: state.model,
      thinkingLevel: state.thinkingLevel,
      usage: state.usage,
      contextTokens: state.contextTokens,
      queue: queue.map(({ started, ...entry }) => ({ ...entry, handed: hold ? started : runner.isHanded(entry.id) })),
      paused: state.paused ?? (runner.state === "interrupted" ? "interrupted" : null),
      dialogs: dialogs.shown,
      approvals,
      allowedTools: [...state.allowedTools],
      spendingCap: state.spendingCap,
      ...(stored.limits?.budgetReached && { overBudget: true }),
      trust: hold ? null : directory.trust,
      undelivered: state.chat?.undelivered ?? 0,
      problem: problem ?? directoryProblem,
      problemCode: problem
        ? "storage_failed"
        : directoryProblem && (directory.lacksSandbox ? "no_sandbox" : "bad_directory"),
      ...(live.terminals.length > 0 && { terminals: live.terminals }),
      ...(hold && { hold: shownHold(hold, holder.status) }),
      ...(otherBranch && !hold && { otherBranch: otherBranch.head }),
    },
  };
}

/** The hold's id is left out, since it is what lets a terminal report. */
function shownHold({ by, machine, drivers }: StoredHold, status: HolderStatus | undefined): Hold {
  return { by, machine, drivers, reachable: status !== undefined, customScreen: status?.customScreen ?? false };
}
