import { type JSX, useEffect } from "react";
import { PierError } from "../../index.ts";
import { Meter, SessionComposer } from "../composer/SessionComposer.tsx";
import { FilesPanel } from "../files/FilesPanel.tsx";
import { TopBar } from "../shell/TopBar.tsx";
import { useTitle } from "../state/attention.ts";
import { SessionContext, usePier, useRights, useSession, useSessionPart, useSnapshot } from "../state/context.ts";
import { filesShown } from "../state/panels.ts";
import { linkTo, NEW_SESSION_LINK } from "../state/route.ts";
import { Transcript } from "../transcript/Transcript.tsx";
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

export function SessionPage({ id, item }: { id: string; item: string | undefined }): JSX.Element {
  const { session, failure } = useAttached(id);
  const missing = failure instanceof PierError && failure.code === "not_found";
  if (!session)
    return <Absent reason={missing ? "There is no such session. It may have been deleted." : failure?.message} />;
  return (
    <SessionContext value={session}>
      <Attached item={item} />
    </SessionContext>
  );
}

function Absent({ reason }: { reason: string | undefined }): JSX.Element {
  const { session } = usePier().access;
  useTitle("Pier");
  return (
    <main>
      <TopBar title="Pier" />
      <div className="splash">
        <p role={reason ? "alert" : "status"}>{reason ?? "Opening the session…"}</p>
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
  const { drives } = useRights();
  const actions = useSessionActions();
  const deleted = useSessionPart(({ error }) => error?.code === "not_found");
  const confirmed = useSessionPart(({ view }) => view.confirmed);
  const movedTo = useSessionPart(({ movedTo }) => movedTo);
  const showFiles = useSignal(filesShown) && drives;

  const mark = snapshot.dialogs.length > 0 ? "⏸ Waiting · " : snapshot.run ? "● Running · " : "";
  useTitle(`${confirmed ? mark : "Offline · "}${titleOf(snapshot)} · Pier`);
  useNotifications();
  useEffect(() => {
    if (movedTo && document.hasFocus()) location.assign(linkTo(movedTo));
  }, [movedTo]);

  if (deleted) return <Absent reason={session.error?.message} />;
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
        <Announcer />
      </main>
      {showFiles && <FilesPanel />}
    </>
  );
}
