import type { Parts } from "./commands/parts.ts";
import type { SnapshotParts } from "./live/broadcaster.ts";

/** Builds the snapshot that viewers see from the session's parts. */
export function snapshotOf({ id, stored, live, runner, directory }: Parts): SnapshotParts {
  const { state, queue, recent, session, approvals } = stored;
  const { activity, items, dialogs, phaseSince, silence, othersRunning } = live;
  const { run } = runner;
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
      queue: queue.map(({ started, ...entry }) => ({ ...entry, handed: runner.isHanded(entry.id) })),
      paused: state.paused ?? (runner.state === "interrupted" ? "interrupted" : null),
      dialogs: dialogs.shown,
      approvals,
      allowedTools: [...state.allowedTools],
      spendingCap: state.spendingCap,
      trust: directory.trust,
      undelivered: state.chat?.undelivered ?? 0,
      problem: problem ?? directory.problem,
      problemCode: problem ? "storage_failed" : directory.problem && "bad_directory",
      ...(live.terminals.length > 0 && { terminals: live.terminals }),
    },
  };
}
