/** Tells the editor what is not in the transcript: the title, the usage, retries, outages and notifications. */

import type { SessionUpdate } from "@agentclientprotocol/sdk";
import type { Session } from "../../index.ts";
import { reportStartup } from "../startup.ts";
import { warn } from "../terminal.ts";
import type { Editor, Severity } from "./editor.ts";

const UNTRUSTED = "This project's .pi/ is not loaded until you trust the project, in the browser or in pi.";

export class StatusReports {
  /** What was last reported on each subject. */
  private readonly reported = new Map<string, string | undefined>();
  private notifications: Session["notifications"];

  constructor(
    private readonly session: Session,
    private readonly editor: Editor,
  ) {
    this.notifications = session.notifications;
  }

  /** Returns a function that stops the reports. */
  follow(): () => void {
    const stopStartupReports = reportStartup(this.session, (message) =>
      this.editor.tell("warning", `Pier: ${message}`),
    );
    const unsubscribe = this.session.subscribe(() => this.report());
    this.report();
    return () => {
      stopStartupReports();
      unsubscribe();
    };
  }

  private report(): void {
    const { view, error, movedTo } = this.session;
    const { name, preview, model, contextTokens, usage, retry, problem, trust } = view;
    const title = name ?? preview;
    if (title !== null) this.update({ sessionUpdate: "session_info_update", title });
    if (model && contextTokens !== null) {
      const cost = { amount: usage.cost, currency: "USD" };
      this.update({ sessionUpdate: "usage_update", used: contextTokens, size: model.contextWindow, cost });
    }

    const retrying =
      retry && `The model failed: ${retry.error}. Trying again (${retry.attempt} of ${retry.maxAttempts}).`;
    this.tell("retry", "warning", retrying);
    this.tell("problem", "error", problem);
    this.tell("trust", "warning", trust === "undecided" ? UNTRUSTED : null);
    this.tell("moved", "info", movedTo && `An extension has started the session ${movedTo}. Open it from the history.`);
    this.tell("ended", "error", error ? `This session no longer updates. ${error.message}` : null);
    this.reportOutage(!view.confirmed && !error);
    this.passOnNotifications();
  }

  /** Without notices, a message would land in the middle of the reply that the outage has interrupted. */
  private reportOutage(offline: boolean): void {
    if (!this.changed("outage", offline ? "offline" : undefined) || !offline) return;
    if (this.editor.hasNotices) this.editor.tell("warning", "Lost Pier's server. Reconnecting…");
    else warn("lost the server; reconnecting");
  }

  private passOnNotifications(): void {
    const known = this.notifications;
    this.notifications = this.session.notifications;
    for (const { id, level, text } of this.notifications) {
      if (!known.some((other) => other.id === id)) this.editor.tell(level === "draft" ? "info" : level, text);
    }
  }

  private update(update: SessionUpdate): void {
    if (this.changed(update.sessionUpdate, JSON.stringify(update))) this.editor.update(update);
  }

  private tell(subject: string, severity: Severity, text: string | null): void {
    if (this.changed(subject, text ?? undefined) && text) this.editor.tell(severity, text);
  }

  private changed(subject: string, value: string | undefined): boolean {
    const before = this.reported.get(subject);
    this.reported.set(subject, value);
    return value !== before;
  }
}
