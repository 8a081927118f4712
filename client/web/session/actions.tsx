/** What can be done to a session. The menu, the command palette and slash commands all offer this one list. */

import { useEffect, useMemo } from "react";
import type { Pier, Session, Snapshot } from "../../index.ts";
import { usePier, useRights, useSession, useSnapshot } from "../state/context.ts";
import { titleOf } from "../state/format.ts";
import { openOverlay } from "../state/overlay.ts";
import { linkTo, NEW_SESSION_LINK } from "../state/route.ts";
import { Signal } from "../state/signal.ts";
import { toast } from "../state/toasts.ts";
import { Ask } from "../ui/Ask.tsx";
import { SafetySettings } from "./SafetySettings.tsx";
import { Share } from "./Share.tsx";

export interface Action {
  label: string;
  /** Its name as a slash command, which is the one that it has in pi. */
  slash?: string;
  /** @param rest What followed the slash command. */
  run(rest?: string): unknown;
}

/** Those of the open session. */
export const sessionActions = new Signal<Action[]>([]);
export const filesShown = new Signal(false);

export function useSessionActions(): Action[] {
  const pier = usePier();
  const session = useSession();
  const snapshot = useSnapshot();
  const { owns, drives } = useRights();
  const actions = useMemo(
    () => [
      ...(drives ? driverActions(session, snapshot) : []),
      ...(pier.error ? [] : exportActions(pier, session)),
      ...(owns ? ownerActions(pier, session, snapshot) : []),
    ],
    [pier, session, snapshot, owns, drives],
  );
  useEffect(() => {
    sessionActions.set(actions);
    return () => sessionActions.set([]);
  }, [actions]);
  return actions;
}

export async function forkAndOpen(pier: Pier, id: string, item?: string): Promise<void> {
  // It would be made later, and take the page away from whatever the person is doing by then.
  if (pier.status !== "live") throw new Error("A session cannot be forked while the server is out of reach.");
  const fork = await pier.fork(id, { item });
  fork.detach();
  location.assign(linkTo(fork.id));
}

function driverActions(session: Session, { run }: Snapshot): Action[] {
  return [
    ...(run ? [{ label: "Stop the run", run: () => session.abort() }] : []),
    { label: "Files and changes", run: () => filesShown.set(!filesShown.get()) },
    {
      label: "Compact the context",
      slash: "compact",
      run: (rest) => session.compact({ instructions: rest || undefined }),
    },
  ];
}

function exportActions(pier: Pier, { id }: Session): Action[] {
  const save = async (format: "jsonl" | "html"): Promise<void> => {
    // As a plain download, so that the page is never opened with this one's origin.
    const file = new Blob([await (await pier.export(id, { format })).blob()], { type: "application/octet-stream" });
    const link = Object.assign(document.createElement("a"), {
      href: URL.createObjectURL(file),
      download: `${id}.${format}`,
    });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  };
  return [
    { label: "Export as a page", slash: "export", run: () => save("html") },
    { label: "Export for pi", run: () => save("jsonl") },
  ];
}

function ownerActions(pier: Pier, session: Session, snapshot: Snapshot): Action[] {
  const { name, archived } = snapshot;
  const askName = (): void =>
    openOverlay(
      <Ask title="Rename the session" verb="Rename" onSubmit={(form) => session.rename(String(form.get("name")))}>
        <input name="name" aria-label="Name" defaultValue={name ?? ""} maxLength={200} data-autofocus />
      </Ask>,
    );
  const remove = (): Promise<void> => pier.delete(session.id).then(() => location.replace(NEW_SESSION_LINK));
  const confirmRemoval = (): void =>
    openOverlay(
      <Ask title="Delete the session?" verb="Delete" danger onSubmit={remove}>
        <p>“{titleOf(snapshot)}” and its links will be gone for good. The files in its directory stay.</p>
      </Ask>,
    );
  const chooseModel = (rest?: string): unknown =>
    rest
      ? session.setModel(rest)
      : setTimeout(() => document.querySelector<HTMLElement>("[aria-label=Model]")?.focus());
  return [
    { label: "Share", slash: "share", run: () => openOverlay(<Share session={session.id} />) },
    { label: "Rename", slash: "name", run: (rest) => (rest ? session.rename(rest) : askName()) },
    { label: "Fork", slash: "fork", run: () => forkAndOpen(pier, session.id) },
    { label: "Choose a model", slash: "model", run: chooseModel },
    {
      label: "Approvals and spending cap",
      slash: "settings",
      run: () => openOverlay(<SafetySettings session={session} />),
    },
    {
      label: "Reload extensions and skills",
      slash: "reload",
      run: () => session.reload().then(() => toast("Reloaded.")),
    },
    { label: archived ? "Unarchive" : "Archive", run: () => session.archive(!archived) },
    { label: "Delete", run: confirmRemoval },
    { label: "New session", slash: "new", run: () => location.assign(NEW_SESSION_LINK) },
  ];
}
