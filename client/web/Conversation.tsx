import { type JSX, useEffect, useState, useSyncExternalStore } from "react";
import type { Pier, Session, View } from "../index.ts";
import { Composer } from "./Composer.tsx";
import { messageOf } from "./errors.ts";
import { Transcript } from "./Transcript.tsx";

export function Conversation({ pier, id }: { pier: Pier; id: string }): JSX.Element {
  const [session, setSession] = useState<Session>();
  const [failure, setFailure] = useState<string>();

  useEffect(() => {
    const attaching = pier.attach(id);
    attaching.then(setSession, (error: unknown) => setFailure(messageOf(error)));
    return () => {
      attaching.then(
        (attached) => attached.detach(),
        () => {},
      );
    };
  }, [pier, id]);

  return <main>{session ? <Attached session={session} /> : <p className="splash">{failure ?? "Loading…"}</p>}</main>;
}

function Attached({ session }: { session: Session }): JSX.Element {
  const view = useSyncExternalStore(session.subscribe, () => session.view);
  const ended = useSyncExternalStore(session.subscribe, () => session.error);
  const [refusal, setRefusal] = useState<string>();
  const attempt = (command: Promise<unknown>): void => {
    setRefusal(undefined);
    command.catch((error: unknown) => setRefusal(messageOf(error)));
  };

  if (ended) return <p className="splash">{ended.message}</p>;
  const problem = refusal ?? view.problem;
  return (
    <>
      <header>
        <span className="where">{view.cwd}</span>
        <span>{view.model?.name}</span>
        <span className="phase">{describePhase(view)}</span>
      </header>
      <Transcript session={session} view={view} />
      <ul className="queue" aria-label="Queue">
        {view.queue.map((entry) => (
          <li key={entry.id}>
            <span>{entry.preview}</span>
            <button type="button" disabled={entry.handed} onClick={() => attempt(session.removeQueued(entry.id))}>
              Remove
            </button>
          </li>
        ))}
        {(view.paused === "interrupted" || (view.paused && view.queue.length > 0)) && (
          <li>
            <span>{view.paused === "interrupted" ? "The run was interrupted." : "The queue is paused."}</span>
            <button type="button" onClick={() => attempt(session.resume())}>
              Resume
            </button>
          </li>
        )}
      </ul>
      {problem && (
        <p className="error problem" role="alert">
          {problem}
        </p>
      )}
      <Composer
        onSend={(text) => (view.paused && !view.run ? session.prompt(text) : session.followUp(text))}
        onStop={view.run ? () => attempt(session.abort()) : undefined}
      />
    </>
  );
}

function describePhase({ phase, retry, confirmed }: View): string {
  const attempt = retry ? ` (${retry.attempt} of ${retry.maxAttempts})` : "";
  return confirmed ? phase + attempt : `${phase}, unconfirmed`;
}
