/** Tells a person who is looking at another tab that a session needs their attention. */

import { useEffect } from "react";
import type { Pier, SessionSummary } from "../../index.ts";
import { titleOf } from "../util/format.ts";
import { notifying, pushing } from "./preferences.ts";
import { linkTo } from "./route.ts";

/** Browsers offer notifications only over HTTPS and on localhost. */
export const CAN_NOTIFY = "Notification" in window && isSecureContext;

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = title;
  }, [title]);
}

/** Watches the session list, so that every session is covered and not only the open one. */
export function notifyWhenHidden(pier: Pier): () => void {
  let before = new Map(pier.sessions.view.sessions.map((session) => [session.id, session]));
  return pier.sessions.subscribe(() => {
    const { sessions } = pier.sessions.view;
    for (const session of sessions) {
      const news = newsOf(before.get(session.id), session);
      if (news && document.hidden && notifying.get() && !pushing.get() && CAN_NOTIFY) notify(session, news);
    }
    before = new Map(sessions.map((session) => [session.id, session]));
  });
}

function newsOf(before: SessionSummary | undefined, now: SessionSummary): string | undefined {
  if (!before) return undefined;
  if (now.waiting) return before.waiting ? undefined : "Needs your answer";
  if (now.running) return undefined;
  if (before.running) return "The run has ended";
  // A short run can begin and end between two updates of the list.
  return before.head === now.head ? undefined : "Has something new";
}

function notify(session: SessionSummary, body: string): void {
  if (Notification.permission !== "granted") return;
  try {
    // The tag merges the notifications from several tabs into one.
    const notification = new Notification(titleOf(session), { body, tag: session.id, icon: "./icon-192.png" });
    notification.onclick = () => {
      focus();
      location.assign(linkTo(session.id));
    };
  } catch (error) {
    // Phones allow notifications only from a service worker, and throw a TypeError here.
    if (!(error instanceof TypeError)) throw error;
  }
}
