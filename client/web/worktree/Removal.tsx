/** Removing a session's worktree: by itself, or along with archiving or deleting the session. */

import { type JSX, type ReactNode, useState } from "react";
import type { Session, Worktree, WorktreeStatus } from "../../index.ts";
import { useSessionList } from "../shell/SessionLists.tsx";
import { useLoad } from "../state/loading.ts";
import { toast } from "../state/toasts.ts";
import { Ask } from "../ui/Ask.tsx";
import { count, titleOf } from "../util/format.ts";

interface Props {
  session: Session;
  worktree: Worktree;
  title: string;
  verb: string;
  /** What is done to the session. With this, removing the worktree is only offered. */
  act?(): Promise<unknown>;
  danger?: boolean;
  children?: ReactNode;
}

export function RemovalDialog({ session, worktree, title, verb, act, danger, children }: Props): JSX.Element {
  const [attempts, setAttempts] = useState(0);
  const { value: status, error } = useLoad(() => session.worktreeStatus(), [attempts]);
  const [chosen, setChosen] = useState(false);
  const others = useSessionList().filter((other) => other.id !== session.id && other.worktree?.path === worktree.path);
  const removes = chosen || !act;

  const remove = async (): Promise<void> => {
    // The person has agreed to lose what the dialog names, and nothing that has appeared since.
    const now = await session.worktreeStatus();
    if (JSON.stringify(now.unsaved) !== JSON.stringify(status?.unsaved)) {
      setAttempts(attempts + 1);
      throw new Error("The worktree has changed, so nothing was done. Look again.");
    }
    // The run must not be stopped for a removal that would then be refused.
    if (now.obstacle) throw new Error(`Nothing was done. ${now.obstacle}`);
    await session.abort();
    const { saved } = await session.removeWorktree({ force: now.unsaved.total > 0 });
    toast(saved ? `The worktree is removed. What was not committed is on ${saved}.` : "The worktree is removed.");
  };
  const submit = async (): Promise<void> => {
    if (removes) await remove();
    await act?.();
  };
  const loses = removes && Boolean(status?.unsaved.total);
  return (
    <Ask title={title} verb={verb} danger={danger || loses} ready={!removes || status !== undefined} onSubmit={submit}>
      {children}
      <p>
        Its worktree is on the branch <code>{worktree.branch}</code>.{" "}
        {status ? stateOf(status, worktree) : (error ?? "Looking at it…")}
      </p>
      {act && (
        <label className="check">
          <input type="checkbox" checked={chosen} onChange={({ target }) => setChosen(target.checked)} />
          Remove the worktree too
        </label>
      )}
      {removes && status && <small>{consequencesOf(status, session)}</small>}
      {loses && status && (
        <p className="callout warning">These cannot be saved, and will be lost for good: {listOf(status.unsaved)}</p>
      )}
      {removes && others.length > 0 && (
        <p className="callout warning">Other sessions work in it too: {others.map(titleOf).join(", ")}</p>
      )}
    </Ask>
  );
}

function stateOf({ exists, uncommitted, unmerged }: WorktreeStatus, { base }: Worktree): string {
  const sentences = [
    !exists && "Its directory has already gone.",
    uncommitted.total > 0 && `It has uncommitted changes: ${listOf(uncommitted)}.`,
    unmerged > 0 && `It has ${count(unmerged, "commit")} that ${base} does not have.`,
  ];
  return sentences.filter(Boolean).join(" ") || "Nothing in it is uncommitted or unmerged.";
}

function consequencesOf({ uncommitted, unmerged }: WorktreeStatus, { snapshot }: Session): string {
  const sentences = [
    uncommitted.total > 0 && "The uncommitted changes are saved on a new branch.",
    unmerged > 0 ? "The branch stays." : "The branch is deleted, since it holds nothing of its own.",
    snapshot.run && "The run is stopped.",
    snapshot.terminals && "The terminals are closed.",
  ];
  return sentences.filter(Boolean).join(" ");
}

function listOf({ first, total }: WorktreeStatus["unsaved"]): string {
  return first.join(", ") + (total > first.length ? ` and ${total - first.length} more` : "");
}
