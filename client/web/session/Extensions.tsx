/** What the session's extensions put on the screen. */

import { type JSX, useEffect } from "react";
import type { Panel } from "../../index.ts";
import { Draft } from "../composer/draft.ts";
import { useRights, useSession, useSessionPart } from "../state/context.ts";
import { toast } from "../state/toasts.ts";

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

/** Those from before the page was opened are not shown again. */
export function useNotifications(): void {
  const session = useSession();
  const { drives } = useRights();
  useEffect(() => {
    let known = session.notifications;
    return session.subscribe(() => {
      const fresh = session.notifications.filter(({ id }) => !known.some((other) => other.id === id));
      known = session.notifications;
      for (const { level, text } of fresh) {
        if (level !== "draft") toast(text, level);
        else if (drives && document.hasFocus()) Draft.of(session.id).takeBack({ text, images: [] });
      }
    });
  }, [session, drives]);
}
