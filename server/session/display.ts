/** What a session's extensions show. pi keeps none of it, so a viewer who comes later is served from here. */

import type { Notification, Panel } from "../../protocol/dialogs.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { firstBytes } from "../../protocol/text.ts";
import type { DisplayEvent } from "./agent.ts";
import { Bulletin } from "./bulletin.ts";
import { type Clock, newId } from "./environment.ts";

/** A draft is somebody's next prompt, so much more of it is kept than of a remark. */
const DRAFT_BYTES = 64 * 1024;

export class Display {
  readonly panel: Bulletin;
  readonly notifications: Bulletin;
  private title: string | null = null;
  private readonly statuses = new Map<string, Panel["statuses"][number]>();
  private readonly widgets = new Map<string, Panel["widgets"][number]>();
  private recent: Notification[] = [];

  constructor(
    private readonly clock: Clock,
    session: string,
  ) {
    this.panel = new Bulletin(clock, () => {
      const panel = { title: this.title, statuses: [...this.statuses.values()], widgets: [...this.widgets.values()] };
      return { type: "panel", session, panel };
    });
    this.notifications = new Bulletin(clock, () => ({ type: "notifications", session, notifications: this.recent }));
  }

  /** What it would take to show all of this afresh. */
  get events(): DisplayEvent[] {
    return [
      ...(this.title ? [{ type: "title", text: this.title } as const] : []),
      ...[...this.statuses.values()].map((status) => ({ type: "status", ...status }) as const),
      ...[...this.widgets.values()].map((widget) => ({ type: "widget", ...widget }) as const),
    ];
  }

  show(event: DisplayEvent): void {
    switch (event.type) {
      case "notify":
        this.notify(event.level, event.text);
        return;
      case "reset":
        this.title = null;
        this.statuses.clear();
        this.widgets.clear();
        break;
      case "title":
        this.title = firstBytes(event.text, LIMITS.previewBytes) || null;
        break;
      case "status":
        put(this.statuses, { key: event.key, text: firstBytes(event.text, LIMITS.previewBytes) });
        break;
      case "widget": {
        const { key, placement } = event;
        put(this.widgets, { key, placement, text: firstBytes(event.text, LIMITS.panelTextBytes) });
        break;
      }
    }
    this.panel.changed();
  }

  private notify(level: Notification["level"], whole: string): void {
    const text = firstBytes(whole, level === "draft" ? DRAFT_BYTES : LIMITS.panelTextBytes);
    const kept = this.recent.filter((earlier) => level !== "draft" || earlier.level !== "draft");
    this.recent = [...kept, { id: newId(), time: this.clock.now(), level, text }].slice(-LIMITS.notifications);
    this.notifications.changed();
  }
}

function put<Part extends { key: string; text: string }>(parts: Map<string, Part>, part: Part): void {
  if (part.text === "") parts.delete(part.key);
  else if (parts.has(part.key) || parts.size < LIMITS.panelParts) parts.set(part.key, part);
}
