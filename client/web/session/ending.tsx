/** The actions that end a session's use of its directory. If it has a worktree, they offer to remove that. */

import type { ComponentProps } from "react";
import type { Pier, Session, Snapshot } from "../../index.ts";
import type { Action } from "../state/actions.ts";
import { requireServer } from "../state/context.ts";
import { openOverlay } from "../state/overlay.ts";
import { NEW_SESSION_LINK, route } from "../state/route.ts";
import { Ask } from "../ui/Ask.tsx";
import { openFrom } from "../ui/on-demand.tsx";
import { titleOf } from "../util/format.ts";
import type { RemovalDialog } from "../worktree/Removal.tsx";

type Wording = Omit<ComponentProps<typeof RemovalDialog>, "session" | "worktree">;

const SANDBOX_GOES = "So will its sandbox, with every file and commit that was not taken out.";

export function endingActions(pier: Pier, session: Session, snapshot: Snapshot): Action[] {
  const { archived, problemCode, hold } = snapshot;
  const managesWorktree = !hold && pier.directAccess && (pier.access.user?.trusted ?? true);
  const worktree = problemCode === "bad_directory" || !managesWorktree ? undefined : snapshot.worktree;
  const offerRemoval = async (wording: Wording): Promise<void> => {
    requireServer(pier, "The worktree cannot be looked at");
    await openFrom(import("../worktree/Removal.tsx"), ({ RemovalDialog: Dialog }) =>
      snapshot.worktree ? <Dialog session={session} worktree={snapshot.worktree} {...wording} /> : null,
    );
  };

  const archive = (): Promise<void> => {
    const act = (): Promise<void> => session.archive(!archived);
    return worktree && !archived ? offerRemoval({ title: "Archive the session?", verb: "Archive", act }) : act();
  };
  const remove = (): unknown => {
    const act = async (): Promise<void> => {
      await pier.delete(session.id);
      if (route.get().session === session.id) location.replace(NEW_SESSION_LINK);
    };
    const wording = { title: "Delete the session?", verb: "Delete", danger: true };
    const gone = `“${titleOf(snapshot)}” and its links will be gone for good.`;
    if (worktree) return offerRemoval({ ...wording, act, children: <p>{gone}</p> });
    return openOverlay(
      <Ask {...wording} onSubmit={act}>
        <p>
          {gone} {snapshot.sandbox ? SANDBOX_GOES : "The files in its directory stay."}
        </p>
      </Ask>,
    );
  };
  const removeWorktree = (): Promise<void> => offerRemoval({ title: "Remove the worktree?", verb: "Remove" });
  return [
    ...(snapshot.worktree && managesWorktree ? [{ label: "Remove the worktree", run: removeWorktree }] : []),
    { label: archived ? "Unarchive" : "Archive", run: archive },
    { label: "Delete", run: remove },
  ];
}
