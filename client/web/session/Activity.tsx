/** What the agent and the other people are doing now, for the eye and for a screen reader. */

import { LoaderCircle } from "lucide-react";
import { type JSX, useEffect, useState } from "react";
import type { Snapshot } from "../../index.ts";
import { useNow, usePier, useSession, useSessionPart, useSnapshot } from "../state/context.ts";
import { seconds } from "../state/format.ts";
import { textOf } from "../transcript/Messages.tsx";

const ANNOUNCED_LENGTH = 1000;
const people = new Intl.ListFormat("en");

export function Activity(): JSX.Element {
  const { you, access } = usePier();
  const snapshot = useSnapshot();
  const confirmed = useSessionPart(({ view }) => view.confirmed);
  const typists = useSessionPart(({ presence }) => presence.typing).filter(({ id }) => id !== you && confirmed);
  const doing = describe(snapshot, useNow(snapshot.retry !== null));
  const verb = typists.length === 1 ? "is" : "are";
  return (
    <div className="activity">
      {doing && confirmed && snapshot.dialogs.length === 0 && <LoaderCircle size={13} className="spin" />}
      {doing && (
        <span className="subject">{confirmed ? doing : "It was running when the server was last heard from."}</span>
      )}
      {!doing && access.role === "viewer" && (
        <span className="subject">You are watching. This link cannot prompt.</span>
      )}
      {typists.length > 0 && (
        <span className="typing">{`${people.format(typists.map(({ name }) => name))} ${verb} typing…`}</span>
      )}
    </div>
  );
}

function describe({ phase, retry, dialogs }: Snapshot, now: number): string | undefined {
  if (dialogs.length > 0) return "Waiting for an answer";
  if (retry) return `Retry ${retry.attempt} of ${retry.maxAttempts} in ${seconds(retry.at - now)}: ${retry.error}`;
  if (phase === "compacting") return "Compacting the context";
  return phase === "idle" ? undefined : "Working";
}

/** Speaks finished messages and questions. The transcript itself is not live, or it would speak every token. */
export function Announcer(): JSX.Element {
  const session = useSession();
  const [said, setSaid] = useState({ id: "", text: "" });
  useEffect(() => {
    let { head, dialogs } = session.view;
    return session.subscribe(() => {
      const { view } = session;
      const asked = view.dialogs.find(({ id }) => !dialogs.some((known) => known.id === id));
      const fresh = view.head === head ? [] : view.items.slice(view.items.findLastIndex(({ id }) => id === head) + 1);
      const item = fresh.findLast((one) => (one.kind === "assistant" || one.kind === "notice") && textOf(one));
      ({ head, dialogs } = view);
      if (asked) setSaid({ id: asked.id, text: `Waiting for an answer: ${asked.title}` });
      else if (item) setSaid({ id: item.id, text: textOf(item).slice(0, ANNOUNCED_LENGTH) });
    });
  }, [session]);
  return (
    <div className="unseen" role="log" aria-label="Announcements">
      <p key={said.id}>{said.text}</p>
    </div>
  );
}
