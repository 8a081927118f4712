/** What the session's extensions put on the screen. */

import { type JSX, useEffect, useState } from "react";
import { LIMITS, type Panel } from "../../../index.ts";
import { Draft } from "../../composer/draft.ts";
import { ownPrompts } from "../../composer/sending.ts";
import { usePier, useRights, useSession, useSessionPart } from "../../state/context.ts";
import { toast } from "../../state/toasts.ts";
import { remember, storageKey, useSignal } from "../../util/signal.ts";

/** When a session is opened, notifications older than this are not shown. */
const RECENT_MS = 30_000;

export function Widgets({ placement }: { placement: Panel["widgets"][number]["placement"] }): JSX.Element[] {
  const widgets = useSessionPart(({ panel }) => panel.widgets).filter((widget) => widget.placement === placement);
  return widgets.map(({ key, text }) => (
    <pre key={key} className="widget" tabIndex={0}>
      {text}
    </pre>
  ));
}

export function Statuses(): JSX.Element {
  const text = useSessionPart(({ panel }) => panel.statuses.map((status) => status.text).join(" · "));
  return (
    <small className="subject" title={text}>
      {text}
    </small>
  );
}

/** Shows each notification once in this tab, including those raised as the session started, just before it was opened. */
export function useNotifications(): void {
  const pier = usePier();
  const { id: session } = useSession();
  const { drives } = useRights();
  const notifications = useSessionPart(({ notifications }) => notifications);
  const own = useSignal(ownPrompts);
  const [since] = useState(() => pier.now() - RECENT_MS);

  useEffect(() => {
    const key = storageKey(`notified ${session}`);
    const shown = sessionStorage.getItem(key)?.split(" ") ?? [];
    // Skip drafts that belong to a prompt which this tab did not send.
    const due = notifications.filter(({ time, prompt }) => time >= since && (!prompt || own.includes(prompt)));
    for (const { id, level, text, prompt } of due) {
      if (shown.includes(id)) continue;
      const take = (): void => Draft.of(session).takeBack({ text, images: [] });
      if (level !== "draft") toast(text, level);
      else if (prompt) take();
      else if (drives) toast(`An extension suggests a prompt:\n${text}`, "info", { label: "Use it", take });
    }
    const ids = new Set([...shown, ...due.map(({ id }) => id)]);
    remember(key, [...ids].slice(-2 * LIMITS.notifications).join(" "), sessionStorage);
  }, [session, drives, notifications, own, since]);
}
