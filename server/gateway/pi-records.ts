/** Writes what happens in a session as pi's records. */

import { randomUUID } from "node:crypto";
import type { Question } from "../../protocol/dialogs.ts";
import { PierError } from "../../protocol/errors.ts";
import { FLOW } from "../../protocol/limits.ts";
import type { DisplayEvent } from "../common/port/display.ts";
import type { RunEnded, SessionEvent } from "../common/session-events.ts";

/** pi has no approvals, so an approval is presented as a choice among these options. */
export const DECISIONS = { Allow: "allow", "Allow for this session": "always", Deny: "deny" } as const;

export class PiRecordWriter {
  /** How pi's loop last ended, if the client has not been told yet. */
  private owed: RunEnded["settled"] = null;

  /** JSON, or undefined for an event that pi has no record for. */
  write(event: SessionEvent): string | undefined {
    switch (event.type) {
      case "record":
        return event.json;
      case "queue":
        return JSON.stringify({ ...event, type: "queue_update" });
      case "asked":
        return uiRequest(event.dialog, requestFor(event.question));
      case "runEnded":
        return this.settle(event);
      default:
        return undefined;
    }
  }

  /**
   * A client takes `agent_settled` to mean that the agent is idle. So, as in pi, it is held back while the queue runs.
   */
  private settle({ settled, idle }: RunEnded): string | undefined {
    const owed = settled ?? this.owed;
    this.owed = idle ? null : owed;
    return idle && owed ? JSON.stringify({ type: "agent_settled", ...owed }) : undefined;
  }
}

export function displayRecord(event: DisplayEvent): string | undefined {
  const request = requestToShow(event);
  return request && uiRequest(randomUUID(), request);
}

/** The last record of a stream that did not end well. */
export function errorRecord({ code, message }: Pick<PierError, "code" | "message">): string {
  return JSON.stringify({ type: "error", error: { code, message } });
}

export function tooSlow(): PierError {
  const cause = `This stream fell more than ${FLOW.rawBacklogBytes / 2 ** 20} MiB behind, and events cannot be skipped.`;
  return new PierError("too_slow", `${cause} The session goes on; read its history for what was missed.`);
}

function uiRequest(id: string, request: object): string {
  return JSON.stringify({ type: "extension_ui_request", id, ...request });
}

function requestFor({ kind, title, text, options, timeoutMs: timeout }: Question): object {
  switch (kind) {
    case "approval":
      return { method: "select", title: `Allow ${title}?\n${text}`, options: Object.keys(DECISIONS) };
    case "select":
      return { method: kind, title, options, timeout };
    case "confirm":
      return { method: kind, title, message: text, timeout };
    case "input":
      return { method: kind, title, placeholder: text || undefined, timeout };
    case "editor":
      return { method: kind, title, prefill: text || undefined };
  }
}

function requestToShow(event: DisplayEvent): object | undefined {
  switch (event.type) {
    case "reset":
      return undefined;
    case "title":
      return { method: "setTitle", title: event.text };
    case "status":
      return { method: "setStatus", statusKey: event.key, statusText: event.text || undefined };
    case "widget": {
      const widgetLines = event.text ? event.text.split("\n") : undefined;
      const widgetPlacement = event.placement === "belowEditor" ? event.placement : undefined;
      return { method: "setWidget", widgetKey: event.key, widgetLines, widgetPlacement };
    }
    case "notify":
      if (event.level === "draft") return { method: "set_editor_text", text: event.text };
      return { method: "notify", message: event.text, notifyType: event.level };
  }
}
