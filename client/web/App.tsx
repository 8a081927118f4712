import { Plus } from "lucide-react";
import { type JSX, useEffect, useSyncExternalStore } from "react";
import type { Pier, Status } from "../index.ts";
import { Composer } from "./Composer.tsx";
import { Conversation } from "./Conversation.tsx";
import { linkTo, NEW_SESSION_LINK, useChosenSession } from "./location.ts";

const STATUS_LABELS: Record<Status, string> = {
  connecting: "Connecting…",
  live: "Live",
  reconnecting: "Reconnecting…",
  closed: "Disconnected",
};

export function App({ pier }: { pier: Pier }): JSX.Element {
  const status = useSyncExternalStore(pier.subscribe, () => pier.status);
  const list = useSyncExternalStore(pier.sessions.subscribe, () => pier.sessions.view);
  const chosen = useChosenSession();
  const newest = list.sessions[0]?.id;

  // Every tab that is opened from the bare link lands on the same session, unless somebody has begun to type in it.
  useEffect(() => {
    if (chosen === undefined && newest && !document.querySelector("textarea")?.value) location.replace(linkTo(newest));
  }, [chosen, newest]);

  if (pier.error) return <SignedOut reason={pier.error.message} />;
  return (
    <div className="app">
      <nav aria-label="Sessions">
        <header>
          <h1>Pier</h1>
          <span className={`status ${status}`} role="status">
            {STATUS_LABELS[status]}
          </span>
        </header>
        <a className="button" href={NEW_SESSION_LINK}>
          <Plus size={16} /> New session
        </a>
        <ul>
          {list.sessions.map((session) => (
            <li key={session.id}>
              <a href={linkTo(session.id)} aria-current={session.id === chosen ? "page" : undefined}>
                {session.running && <span className="dot" role="img" aria-label="Running" />}
                {session.name ?? (session.preview || "Empty session")}
              </a>
            </li>
          ))}
        </ul>
        {list.hasMore && (
          <button type="button" onClick={() => void pier.sessions.loadMore()}>
            Show more
          </button>
        )}
      </nav>
      {chosen ? <Conversation key={chosen} pier={pier} id={chosen} /> : <NewSession pier={pier} />}
    </div>
  );
}

function NewSession({ pier }: { pier: Pier }): JSX.Element {
  const begin = async (text: string): Promise<void> => {
    const session = await pier.create();
    try {
      await session.prompt(text);
      location.assign(linkTo(session.id));
    } finally {
      session.detach();
    }
  };
  return (
    <main>
      <p className="splash">Send a prompt to start a session. Every tab that opens it sees the same agent.</p>
      <Composer onSend={begin} />
    </main>
  );
}

export function SignedOut({ reason }: { reason: string }): JSX.Element {
  return (
    <p className="splash" role="alert">
      {reason}
    </p>
  );
}
