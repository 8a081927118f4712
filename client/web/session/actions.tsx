/** What can be done to a session. The menu, the command palette and slash commands all offer this one list. */

import { useEffect, useMemo } from "react";
import type { Pier, Session, Snapshot } from "../../index.ts";
import { askAboutTrust } from "../composer/questions.tsx";
import { askToSandbox, openNetwork } from "../sandbox/opening.tsx";
import { type Action, sessionActions } from "../state/actions.ts";
import { usePier, useRights, useSession, useSnapshot } from "../state/context.ts";
import { openOverlay } from "../state/overlay.ts";
import { filesShown, reviewSince, toggleTerminals } from "../state/panels.ts";
import { NEW_SESSION_LINK } from "../state/route.ts";
import { forkAndOpen } from "../transcript/forking.ts";
import { Ask } from "../ui/Ask.tsx";
import { openFrom } from "../ui/on-demand.tsx";
import { oneLine } from "../util/format.ts";
import { endingActions } from "./ending.tsx";
import { exportActions } from "./exporting.ts";
import { reload } from "./reloading.ts";
import { SafetySettings } from "./SafetySettings.tsx";
import { Share } from "./Share.tsx";
import { askToTakeOver } from "./taking-over.tsx";

export function useSessionActions(): Action[] {
  const pier = usePier();
  const session = useSession();
  const snapshot = useSnapshot();
  const { owns, ownsHost, drives, usesFiles, configures } = useRights();
  const actions = useMemo(
    () => [
      ...(drives ? driverActions(session, snapshot, usesFiles) : []),
      ...(pier.error ? [] : exportActions(pier, session)),
      ...(configures ? configuringActions(session, snapshot) : []),
      ...(owns ? ownerActions(pier, session, snapshot, ownsHost) : []),
    ],
    [pier, session, snapshot, owns, ownsHost, drives, usesFiles, configures],
  );
  useEffect(() => {
    sessionActions.set(actions);
    return () => sessionActions.set([]);
  }, [actions]);
  return actions;
}

function driverActions(session: Session, { run }: Snapshot, usesFiles: boolean): Action[] {
  return [
    ...(run ? [{ label: "Stop the run", run: () => session.abort() }] : []),
    ...(usesFiles ? directoryActions(session) : []),
    {
      label: "Compact the context",
      slash: "compact",
      run: (rest) => session.compact({ instructions: rest || undefined }),
    },
  ];
}

function directoryActions(session: Session): Action[] {
  return [
    { label: "Files and changes", run: () => filesShown.set(!filesShown.get()) },
    { label: "Review the changes", run: () => reviewSince.set("start") },
    { label: "Terminals", run: () => toggleTerminals(session.id) },
    {
      label: "Undo a rewind or a discard",
      run: () => openFrom(import("../undo/Undo.tsx"), ({ UndoHistory }) => <UndoHistory session={session} />),
    },
  ];
}

function configuringActions(session: Session, { name, preview }: Snapshot): Action[] {
  const askName = (): void =>
    openOverlay(
      <Ask title="Rename the session" verb="Rename" onSubmit={(form) => session.rename(String(form.get("name")))}>
        <input
          name="name"
          aria-label="Name"
          defaultValue={name ?? oneLine(preview ?? "")}
          maxLength={200}
          onFocus={({ target }) => target.select()}
          data-autofocus
        />
      </Ask>,
    );
  const chooseModel = (rest?: string): unknown =>
    rest ? session.setModel(rest) : setTimeout(() => document.querySelector<HTMLElement>(".model-select")?.click());
  return [
    { label: "Rename", slash: "name", run: (rest) => (rest ? session.rename(rest) : askName()) },
    { label: "Choose a model", slash: "model", run: chooseModel },
  ];
}

function ownerActions(pier: Pier, session: Session, snapshot: Snapshot, ownsHost: boolean): Action[] {
  const { trust, hold } = snapshot;
  return [
    { label: "Share", slash: "share", run: () => openOverlay(<Share session={session} />) },
    { label: "Fork", slash: "fork", run: () => forkAndOpen(pier, session) },
    ...placeActions(pier, session, snapshot, ownsHost),
    {
      label: "Approvals and spending cap",
      slash: "settings",
      run: () => openOverlay(<SafetySettings session={session} />),
    },
    ...(trust && ownsHost ? [{ label: "Project trust", slash: "trust", run: () => askAboutTrust(session) }] : []),
    ...(hold ? [] : [{ label: "Reload extensions and skills", slash: "reload", run: () => reload(session) }]),
    ...endingActions(pier, session, snapshot),
    { label: "New session", slash: "new", run: () => location.assign(NEW_SESSION_LINK) },
  ];
}

/** What can be changed of where the session works. */
function placeActions(pier: Pier, session: Session, { hold, sandbox }: Snapshot, ownsHost: boolean): Action[] {
  if (hold) return [{ label: "Take over from the terminal", run: () => askToTakeOver(session, hold) }];
  if (sandbox) return [{ label: "The sandbox's network", run: () => openNetwork(session) }];
  if (!pier.directAccess) return [];
  const forkIntoWorktree = (): Promise<void> =>
    openFrom(import("../worktree/ForkDialog.tsx"), ({ ForkDialog }) => <ForkDialog session={session} />);
  return [
    ...(ownsHost ? [{ label: "Fork into a worktree", run: forkIntoWorktree }] : []),
    { label: "Move into a sandbox", run: () => askToSandbox(session) },
  ];
}
