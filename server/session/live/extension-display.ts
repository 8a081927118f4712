/** What a session's extensions show. pi keeps none of it, so it is kept here for viewers who join later. */

import type { Notification, Panel } from "../../../protocol/dialogs.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { firstBytes } from "../../../protocol/text.ts";
import type { Clock } from "../../common/clock.ts";
import { newId } from "../../common/ids.ts";
import type { DisplayEvent } from "../../common/port/display.ts";
import type { ChatRecord, RecordKey } from "../../common/state.ts";
import type { Store } from "../../store/store.ts";
import { ThrottledValue } from "./throttled-value.ts";

/** A draft becomes somebody's next prompt, so it may be much longer than other notifications. */
const DRAFT_BYTES = 64 * 1024;

export class ExtensionDisplay {
  readonly panel: ThrottledValue;
  readonly notifications: ThrottledValue;
  private title: string | null = null;
  private readonly statuses = new Map<string, Panel["statuses"][number]>();
  private readonly widgets = new Map<string, Panel["widgets"][number]>();
  private recent: Notification[] = [];
  /** The panel as the store has it, in JSON. */
  private stored = JSON.stringify(this.shown);

  constructor(
    private readonly clock: Clock,
    private readonly session: string,
  ) {
    this.panel = new ThrottledValue(clock, () => ({ type: "panel", session, panel: this.shown }));
    this.notifications = new ThrottledValue(clock, () => ({
      type: "notifications",
      session,
      notifications: this.recent,
    }));
  }

  get shown(): Panel {
    return { title: this.title, statuses: [...this.statuses.values()], widgets: [...this.widgets.values()] };
  }

  /** Shows the stored panel. Otherwise the panel would be empty until a command loads the extensions again. */
  async restore(store: Store): Promise<void> {
    const record = await store.record(this.key);
    if (!record) return;
    const { title, statuses, widgets } = record.value as Panel;
    this.title = title;
    for (const status of statuses) put(this.statuses, status);
    for (const widget of widgets) put(this.widgets, widget);
    this.stored = JSON.stringify(this.shown);
  }

  /** The record to write, if the panel has changed since the last call. */
  takeUnstored(): ChatRecord | undefined {
    const before = this.stored;
    this.stored = JSON.stringify(this.shown);
    return this.stored === before ? undefined : { ...this.key, sequence: 0, tag: "", value: this.shown };
  }

  /** The events that would rebuild the current panel from nothing. */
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
        this.notify(event);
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

  private get key(): RecordKey {
    return { session: this.session, kind: "panel", id: "" };
  }

  private notify({ level, text: whole, prompt }: Extract<DisplayEvent, { type: "notify" }>): void {
    const text = firstBytes(whole, level === "draft" ? DRAFT_BYTES : LIMITS.panelTextBytes);
    const kept = this.recent.filter((earlier) => level !== "draft" || earlier.level !== "draft");
    this.recent = [...kept, { id: newId(), time: this.clock.now(), level, text, prompt }].slice(-LIMITS.notifications);
    this.notifications.changed();
  }
}

function put<Part extends { key: string; text: string }>(parts: Map<string, Part>, part: Part): void {
  if (part.text === "") parts.delete(part.key);
  else if (parts.has(part.key) || parts.size < LIMITS.panelParts) parts.set(part.key, part);
}
