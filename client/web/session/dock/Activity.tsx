/** Shows what the agent and the other people are doing now, and announces it to screen readers. */

import { LoaderCircle } from "lucide-react";
import { type JSX, useEffect, useState } from "react";
import { type Item, isFailedReply, type Person, type Snapshot } from "../../../index.ts";
import { useNow, usePier, useSession, useSessionPart, useSnapshot } from "../../state/context.ts";
import { explain, explainReply } from "../../transcript/rows/explanations.ts";
import { deedOf, textOf } from "../../transcript/text.ts";
import { seconds } from "../../util/format.ts";

const ANNOUNCED_LENGTH = 1000;
const people = new Intl.ListFormat("en");

export function Activity(): JSX.Element {
  const { you, access } = usePier();
  const role = useSessionPart(({ role }) => role);
  const snapshot = useSnapshot();
  const confirmed = useSessionPart(({ view }) => view.confirmed);
  const typists = useSessionPart(({ presence }) => presence.typing).filter(({ id }) => id !== you && confirmed);
  const busy = snapshot.phase !== "idle" || snapshot.starting !== undefined;
  const doing = describe(snapshot, useNow(busy && confirmed));
  const { hold } = snapshot;
  const verb = typists.length === 1 ? "is" : "are";
  return (
    <div className="activity">
      {doing && confirmed && snapshot.dialogs.length === 0 && <LoaderCircle size={13} className="spin" />}
      {doing && (
        <span className="subject">{confirmed ? doing : "It was running when the server was last heard from."}</span>
      )}
      {!doing && role === "viewer" && (
        <span className="subject">You are watching. {access.user ? "You" : "This link"} cannot prompt.</span>
      )}
      {!doing && hold && role !== "viewer" && <span className="subject">Runs in pi's terminal on {hold.machine}.</span>}
      {typists.length > 0 && (
        <span className="typing">{`${people.format(typists.map(nameAndRole))} ${verb} typing…`}</span>
      )}
    </div>
  );
}

function nameAndRole({ name, role }: Person): string {
  return role === "owner" ? name : `${name} (${role})`;
}

function describe(snapshot: Snapshot, now: number): string | undefined {
  const { phase, phaseSince, silentSince, retry, dialogs, starting, hold } = snapshot;
  if (dialogs.length > 0) return "Waiting for an answer";
  if (hold?.customScreen) return "Waiting in the terminal, where an extension shows a screen of its own";
  if (starting) {
    const stage = starting.waiting ? "Waiting, since every worker is busy" : "Starting the agent";
    return `${stage} · ${seconds(now - starting.since)}`;
  }
  if (retry) {
    return `Retry ${retry.attempt} of ${retry.maxAttempts} in ${seconds(retry.at - now)} · ${explain(retry.error).title}`;
  }
  if (phase === "idle") return undefined;
  if (phase === "running" && silentSince !== undefined) {
    return `The provider has not answered for ${seconds(now - silentSince)}`;
  }
  const doing = phase === "compacting" ? "Compacting the context" : "Working";
  return phaseSince === undefined ? doing : `${doing} · ${seconds(now - phaseSince)}`;
}

/** Empty for an item that is not announced. */
function spoken(item: Item): string {
  if (item.kind === "assistant") return isFailedReply(item) ? explainReply(item).title : textOf(item);
  if (item.kind !== "notice") return "";
  const deed = deedOf(item);
  return deed && item.by && item.by.role !== "owner" ? `${item.by.name}, ${item.by.role}, ${deed}` : textOf(item);
}

/**
 * Announces finished messages and questions. The transcript is not a live region, because a screen reader would then
 * speak every token.
 */
export function Announcer(): JSX.Element {
  const session = useSession();
  const [said, setSaid] = useState({ id: "", text: "" });
  useEffect(() => {
    let { head, dialogs } = session.view;
    return session.subscribe(() => {
      const { view } = session;
      const asked = view.dialogs.find(({ id }) => !dialogs.some((known) => known.id === id));
      const fresh = view.head === head ? [] : view.items.slice(view.items.findLastIndex(({ id }) => id === head) + 1);
      const item = fresh.findLast(spoken);
      ({ head, dialogs } = view);
      if (asked) setSaid({ id: asked.id, text: `Waiting for an answer: ${asked.title}` });
      else if (item) setSaid({ id: item.id, text: spoken(item).slice(0, ANNOUNCED_LENGTH) });
    });
  }, [session]);
  return (
    <div className="unseen" role="log" aria-label="Announcements">
      <p key={said.id}>{said.text}</p>
    </div>
  );
}
