/** Tells somebody who is looking elsewhere that a session wants them. */

import { useEffect } from "react";
import type { Pier, SessionSummary } from "../../index.ts";
import { titleOf } from "./format.ts";
import { notifying } from "./preferences.ts";
import { linkTo } from "./route.ts";

/** Browsers offer notifications only over HTTPS and on localhost. */
export const CAN_NOTIFY = "Notification" in window && isSecureContext;

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = title;
  }, [title]);
}

/** Follows the list, so that it covers every session and not only the open one. */
export function notifyWhenHidden(pier: Pier): () => void {
  let before = new Map<string, SessionSummary>();
  return pier.sessions.subscribe(() => {
    const { sessions } = pier.sessions.view;
    for (const session of sessions) {
      const news = newsOf(before.get(session.id), session);
      if (news && document.hidden && notifying.get() && CAN_NOTIFY) notify(session, news);
    }
    before = new Map(sessions.map((session) => [session.id, session]));
  });
}

function newsOf(before: SessionSummary | undefined, now: SessionSummary): string | undefined {
  if (!before) return undefined;
  if (now.waiting) return before.waiting ? undefined : "Needs your answer";
  if (now.running) return undefined;
  if (before.running) return "The run has ended";
  // A short run can begin and end between two lists.
  return before.head === now.head ? undefined : "Has something new";
}

function notify(session: SessionSummary, body: string): void {
  if (Notification.permission !== "granted") return;
  try {
    // The tag makes one notification of those from several tabs.
    const notification = new Notification(titleOf(session), { body, tag: session.id, icon: "./icon-192.png" });
    notification.onclick = () => {
      focus();
      location.assign(linkTo(session.id));
    };
  } catch (error) {
    // Phones refuse a page's own notifications.
    if (!(error instanceof TypeError)) throw error;
  }
}
