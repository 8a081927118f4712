/** A client's copy of one session. A snapshot replaces it; progress is drawn on it and thrown away with it. */

import type { Notification, Panel } from "../protocol/dialogs.ts";
import { drawProgress, positionOf } from "../protocol/draw.ts";
import { PierError } from "../protocol/errors.ts";
import type { Item } from "../protocol/items.ts";
import type { LiveItem, Progress } from "../protocol/live.ts";
import type { ServerMessage, SnapshotMessage, Standing } from "../protocol/messages.ts";
import type { Presence } from "../protocol/people.ts";
import type { Snapshot } from "../protocol/snapshot.ts";
import { Listeners } from "./listeners.ts";
import { complete, isIncomplete, type ReadValue, valueReader, withLiveText } from "./references.ts";
import type { Requests } from "./requests.ts";
import { Transcript } from "./transcript.ts";

/** A gap that this many pages do not close is left to `loadOlder`, so that catching up has a bounded cost. */
const GAP_PAGES = 40;

/** What to draw: the snapshot's state, the loaded items, and the live items with progress drawn on. */
export interface View extends Omit<Snapshot, "live"> {
  items: readonly Item[];
  live: readonly LiveItem[];
  /** The ids of items that have missing ones just before them, which are being fetched. */
  gaps: readonly string[];
  /** `loadOlder` would find more. */
  hasOlder: boolean;
  /** False while the server is out of reach: the session may have moved on, and its run may be over. */
  confirmed: boolean;
}

/** What comes apart from snapshots. */
export interface Asides {
  presence: Presence;
  panel: Panel;
  notifications: readonly Notification[];
  movedTo: string | null;
}

export class Replica {
  readonly listeners = new Listeners();
  readonly read: ReadValue;
  /** Both are set by the first snapshot, and nobody is handed the replica before that. */
  snapshot!: Snapshot;
  view!: View;
  asides: Asides = {
    presence: { count: 0, people: [], typing: [] },
    panel: { title: null, statuses: [], widgets: [] },
    notifications: [],
    movedTo: null,
  };
  /** Why it is no longer kept up to date. */
  error: PierError | undefined;
  /** Commands and fetches whose outcome the view does not show yet. */
  unfinished = 0;

  private readonly transcript = new Transcript();
  private live: readonly LiveItem[] = [];
  /** A snapshot has come on the current connection. Revisions are compared only from then on. */
  private confirmed = false;
  private attaching: Promise<number> | undefined;
  private loadingPage: Promise<void> | undefined;
  private closingGap = false;
  /** What the last attach said the session had reached. */
  private attached = { count: 0, revision: 0 };

  constructor(
    readonly id: string,
    private readonly requests: Requests,
  ) {
    this.read = valueReader(requests, id);
  }

  /** Asks for a fresh snapshot, one request at a time. Resolves with the revision that the session has reached. */
  attach(): Promise<number> {
    this.attaching ??= this.requestSnapshot().finally(() => {
      this.attaching = undefined;
    });
    return this.attaching;
  }

  /** Attaches again. If that fails, the next heartbeat shows it and brings another attempt. */
  resync(): void {
    this.attach().catch(() => {});
  }

  /** Resolves once the view shows what a command's answer named. */
  reach(revision: number): Promise<void> {
    const { count } = this.attached;
    return this.until(() => {
      // A later attachment has its own revisions, and its answer covers everything that came before.
      const target = this.attached.count === count ? revision : Math.min(revision, this.attached.revision);
      return this.confirmed && this.snapshot.revision >= target;
    });
  }

  until(done: () => boolean): Promise<void> {
    return this.listeners.until(() => {
      if (this.error) throw this.error;
      return done();
    });
  }

  /** Counts `work` as unfinished until it settles. */
  async track<Value>(work: Promise<Value>): Promise<Value> {
    this.unfinished++;
    try {
      return await work;
    } finally {
      this.unfinished--;
      this.listeners.notify();
    }
  }

  applySnapshot({ snapshot, items }: SnapshotMessage): void {
    if (this.confirmed && snapshot.revision < this.snapshot.revision) return;
    this.addItems(items, snapshot.head);
    // What was on the screen may lie after the new head, or beside it, and not before.
    if (snapshot.branch !== this.snapshot?.branch) this.transcript.dropEarlier();
    this.snapshot = snapshot;
    this.live = snapshot.live;
    this.confirmed = true;
    if (this.transcript.broken && !this.closingGap) this.inBackground(this.closeGap());
    this.redraw();
  }

  applyProgress(frame: Progress): void {
    if (!this.confirmed) return;
    const drawn = drawProgress(this.live, this.snapshot.revision, frame);
    if (drawn === "gap") this.resync();
    if (typeof drawn === "string") return;
    this.live = drawn;
    this.redraw();
  }

  applyAside(message: Extract<ServerMessage, { type: "presence" | "panel" | "notifications" | "moved" }>): void {
    const { type, session, ...part } = message;
    this.asides = { ...this.asides, ...("to" in part ? { movedTo: part.to } : part) };
    this.listeners.notify();
  }

  /** A heartbeat comes after everything that it counts, so any difference is a loss. */
  compare(standing: Standing | undefined): void {
    const agrees =
      this.confirmed && standing?.revision === this.snapshot.revision && standing.position === positionOf(this.live);
    if (!agrees) this.resync();
  }

  disconnected(): void {
    if (!this.confirmed) return;
    this.confirmed = false;
    this.redraw();
  }

  end(reason: PierError): void {
    this.error ??= reason;
    if (this.confirmed) this.disconnected();
    else this.listeners.notify();
  }

  /** Fetches the page before the oldest item that is joined to the head. */
  loadOlder(): Promise<void> {
    this.loadingPage ??= this.fetchPage().finally(() => {
      this.loadingPage = undefined;
    });
    return this.loadingPage;
  }

  private async requestSnapshot(): Promise<number> {
    try {
      const { revision } = await this.requests.send("attach", { session: this.id, head: this.transcript.knownHead });
      this.attached = { count: this.attached.count + 1, revision };
      this.listeners.notify();
      return revision;
    } catch (error) {
      if (error instanceof PierError && error.code === "not_found") this.end(error);
      throw error;
    }
  }

  private async fetchPage(): Promise<void> {
    const from = this.transcript.missing;
    if (from === null) return;
    const { items } = await this.requests.send("history", { session: this.id, from });
    this.addItems(items);
    this.redraw();
  }

  private async closeGap(): Promise<void> {
    this.closingGap = true;
    try {
      for (let page = 0; page < GAP_PAGES && this.transcript.broken; page++) await this.loadOlder();
    } finally {
      this.closingGap = false;
      this.transcript.dropEarlier();
      this.redraw();
    }
  }

  private addItems(items: readonly Item[], head?: string | null): void {
    const unknown = items.filter((item) => !this.transcript.has(item.id));
    const shown = unknown.map((item) => {
      if (!isIncomplete(item)) return item;
      this.inBackground(this.completeItem(item));
      return withLiveText(
        item,
        this.live.find(({ id }) => id === item.replaces),
      );
    });
    this.transcript.update(shown, head);
  }

  private async completeItem(item: Item): Promise<void> {
    this.transcript.replace(await complete(item, this.read));
    this.redraw();
  }

  /** Requests outlast outages, so a failure here means that the session is gone. The view keeps what it has. */
  private inBackground(work: Promise<void>): void {
    this.track(work).catch(() => {});
  }

  private redraw(): void {
    const { items, gaps } = this.transcript;
    const hasOlder = (items[0] ? items[0].parent : this.snapshot.head) !== null;
    this.view = { ...this.snapshot, items, live: this.live, gaps, hasOlder, confirmed: this.confirmed };
    this.listeners.notify();
  }
}
