import { type JSX, useEffect } from "react";
import { PierError } from "../../index.ts";
import { Meter, SessionComposer } from "../composer/SessionComposer.tsx";
import { FilesPanel } from "../files/FilesPanel.tsx";
import { useCanOpen } from "../offline/reading.ts";
import { useSessionList } from "../shell/SessionLists.tsx";
import { TopBar } from "../shell/TopBar.tsx";
import { useTitle } from "../state/attention.ts";
import { SessionContext, usePier, useRights, useSession, useSessionPart, useSnapshot } from "../state/context.ts";
import { filesShown, reviewSince, terminalsShown, toggleTerminals } from "../state/panels.ts";
import { linkTo, NEW_SESSION_LINK } from "../state/route.ts";
import { Transcript } from "../transcript/Transcript.tsx";
import { onDemand } from "../ui/on-demand.tsx";
import { titleOf } from "../util/format.ts";
import { useSignal } from "../util/signal.ts";
import { useSessionActions } from "./actions.tsx";
import { useAttached } from "./attaching.ts";
import { Activity, Announcer } from "./dock/Activity.tsx";
import { Banners } from "./dock/Banners.tsx";
import { Statuses, useNotifications, Widgets } from "./dock/Extensions.tsx";
import { Questions } from "./dock/Questions.tsx";
import { Queue } from "./dock/Queue.tsx";
import { Header } from "./Header.tsx";
import { Unsent } from "./Unsent.tsx";

const Review = onDemand(async () => (await import("../review/Review.tsx")).Review);
const Terminals = onDemand<object>(async () => (await import("../terminal/Terminals.tsx")).Terminals);

export function SessionPage({ id, item }: { id: string; item: string | undefined }): JSX.Element {
  const { session, failure } = useAttached(id);
  const missing = failure instanceof PierError && failure.code === "not_found";
  const orPrivate = usePier().access.user?.admin === false ? ", or may not be shared with you" : "";
  const reason = missing ? `There is no such session. It may have been deleted${orPrivate}.` : failure?.message;
  if (!session) return <Absent id={id} reason={reason} />;
  return (
    <SessionContext value={session}>
      <Attached item={item} />
    </SessionContext>
  );
}

function Absent({ id, reason }: { id: string; reason: string | undefined }): JSX.Element {
  const { session, role, user } = usePier().access;
  const canOpen = useCanOpen();
  const isListed = useSessionList().some((listed) => listed.id === id);
  useTitle("Pier");
  return (
    <main>
      <TopBar title="Pier" />
      <div className="splash">
        <p role={reason ? "alert" : "status"}>{reason ?? "Opening the session…"}</p>
        {!reason && !canOpen(id) && <p>This browser has no copy of it, so it opens when the server is back.</p>}
        {reason && role === "owner" && <Unsent session={id} />}
        {reason && isListed && user && (
          <button type="button" className="primary" onClick={() => location.reload()}>
            It is shared with you now. Open it
          </button>
        )}
        {reason && (
          <a className="button" href={session ? linkTo(session) : NEW_SESSION_LINK}>
            {session ? "Open the shared session" : "Start a new session"}
          </a>
        )}
      </div>
    </main>
  );
}

function Attached({ item }: { item: string | undefined }): JSX.Element {
  const session = useSession();
  const snapshot = useSnapshot();
  const { drives, usesFiles } = useRights();
  const { access } = usePier();
  const actions = useSessionActions();
  const deleted = useSessionPart(({ error }) => error?.code === "not_found");
  const confirmed = useSessionPart(({ view }) => view.confirmed);
  const movedTo = useSessionPart(({ movedTo }) => movedTo);
  const showFiles = useSignal(filesShown) && usesFiles;
  const showTerminals = useSignal(terminalsShown) === session.id && usesFiles;
  const since = useSignal(reviewSince);

  const mark = snapshot.dialogs.length > 0 ? "⏸ Waiting · " : snapshot.run ? "● Running · " : "";
  useTitle(`${confirmed ? mark : "Offline · "}${titleOf(snapshot)} · Pier`);
  useNotifications();
  useEffect(() => {
    if (movedTo && document.hasFocus()) location.assign(linkTo(movedTo));
  }, [movedTo]);
  useEffect(() => {
    const toggleOnShortcut = ({ ctrlKey, code }: KeyboardEvent): void => {
      if (ctrlKey && code === "Backquote") toggleTerminals(session.id);
    };
    addEventListener("keydown", toggleOnShortcut);
    return () => removeEventListener("keydown", toggleOnShortcut);
  }, [session]);

  if (deleted) {
    const orUnshared = session.role === "owner" || !access.user ? "" : ", or is no longer shared with you";
    return <Absent id={session.id} reason={`The session was deleted${orUnshared}.`} />;
  }
  const empty = (
    <p className="splash">{drives ? "Nothing here yet. Send a prompt to begin." : "Nothing has been said yet."}</p>
  );
  return (
    <>
      <main>
        <Header actions={actions} />
        <Transcript target={item} empty={empty} />
        <div className="dock">
          <div className="tray">
            <Banners />
            <Questions />
            <Queue />
            <Widgets placement="aboveEditor" />
          </div>
          <Activity />
          {drives && <SessionComposer actions={actions} />}
          <Widgets placement="belowEditor" />
          <footer>
            <Statuses />
            <Meter snapshot={snapshot} />
          </footer>
        </div>
        {showTerminals && <Terminals />}
        <Announcer />
      </main>
      {showFiles && <FilesPanel />}
      {since !== undefined && usesFiles && <Review since={since} />}
    </>
  );
}
