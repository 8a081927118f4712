/** A client's copy of one session. Progress is drawn over the last snapshot, and the next snapshot replaces both. */

import type { Notification, Panel } from "../protocol/dialogs.ts";
import { Drawing } from "../protocol/draw.ts";
import { PierError } from "../protocol/errors.ts";
import type { Item } from "../protocol/items.ts";
import type { LiveItem, Progress } from "../protocol/live.ts";
import type { ServerMessage, SnapshotMessage, Standing } from "../protocol/messages.ts";
import type { Presence, Role } from "../protocol/people.ts";
import type { Snapshot } from "../protocol/snapshot.ts";
import { Emitter } from "./emitter.ts";
import type { KeptState } from "./kept.ts";
import { complete, isIncomplete, type ReadValue, valueReader, withLiveText } from "./references.ts";
import type { Requests } from "./requests.ts";
import { Transcript } from "./transcript.ts";

/** A gap that this many pages do not close is left to `loadOlder`, so that catching up has a bounded cost. */
const GAP_PAGES = 40;

/** What to draw: the snapshot's state, the loaded items, and the live items with progress drawn on. */
export interface View extends Omit<Snapshot, "live"> {
  items: readonly Item[];
  live: readonly LiveItem[];
  /** The ids of the items that follow a gap. The items in each gap are being fetched. */
  gaps: readonly string[];
  /** `loadOlder` would find more. */
  hasOlder: boolean;
  /** False while the server is out of reach: the session may have moved on, and its run may be over. */
  confirmed: boolean;
  /**
   * Present while the view is a copy that an earlier client kept: when that copy was last known to be current.
   *
   * @internal
   */
  keptAt?: number;
}

/** The state that the server sends separately from snapshots. */
export interface Asides {
  presence: Presence;
  panel: Panel;
  notifications: readonly Notification[];
  movedTo: string | null;
}

export class Replica {
  readonly emitter = new Emitter();
  readonly read: ReadValue;
  /** Set by the first snapshot, or by a kept copy. No caller gets the replica before then. */
  view!: View;
  asides: Asides = {
    presence: { count: 0, people: [], typing: [] },
    panel: { title: null, statuses: [], widgets: [] },
    notifications: [],
    movedTo: null,
  };
  /** Why the replica is no longer kept up to date. */
  error: PierError | undefined;
  /** Commands and fetches whose outcome the view does not show yet. */
  unfinished = 0;

  private readonly transcript = new Transcript();
  /** Set by the first snapshot. */
  private drawing!: Drawing;
  /** Stands in until the first snapshot. Its items never enter `transcript`, so none of them can outlast it. */
  private keptSnapshot: Snapshot | undefined;
  /** Whether a snapshot has arrived on the current connection. Revisions are compared only after that. */
  private confirmed = false;
  private attaching: Promise<number> | undefined;
  private loadingPage: Promise<void> | undefined;
  private closingGap = false;
  /** How many attaches have been answered, and the revision in the last answer. */
  private attached = { count: 0, revision: 0 };
  private roleOfMember: Role | undefined;

  constructor(
    readonly id: string,
    private readonly requests: Requests,
    private readonly roleOfToken: () => Role,
    private readonly kept?: Pick<KeptState, "session">,
  ) {
    this.read = valueReader(requests, id);
  }

  /** A member's role in this session comes with the answer to each attach. Anybody else's is their token's. */
  get role(): Role {
    return this.roleOfMember ?? this.roleOfToken();
  }

  get snapshot(): Snapshot {
    return this.keptSnapshot ?? this.drawing.snapshot;
  }

  /** Attaches. Resolves once the view is current or, if the server is out of reach, shows a kept copy. */
  async open(connected: boolean): Promise<void> {
    const current = this.attach().then((revision) => this.reach(revision));
    if (!this.kept) return current;
    if (!connected) void this.showKept();
    await Promise.race([current, this.until(() => this.view !== undefined && !this.confirmed)]);
  }

  /** Asks for a fresh snapshot, one request at a time. Resolves with the revision that the session has reached. */
  attach(): Promise<number> {
    this.attaching ??= this.requestSnapshot().finally(() => {
      this.attaching = undefined;
    });
    return this.attaching;
  }

  /** Attaches again. If that fails, the next heartbeat reveals the mismatch and triggers another attempt. */
  resync(): void {
    this.attach().catch(() => {});
  }

  /** Resolves once the view has reached `revision`, which comes from a command's answer. */
  reach(revision: number): Promise<void> {
    const { count } = this.attached;
    return this.until(() => {
      // After another attach, revisions may not be comparable with `revision`. The revision in that attach's answer
      // includes every earlier command, so reaching it is enough.
      const target = this.attached.count === count ? revision : Math.min(revision, this.attached.revision);
      return this.confirmed && this.snapshot.revision >= target;
    });
  }

  until(done: () => boolean): Promise<void> {
    return this.emitter.until(() => {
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
      this.emitter.notify();
    }
  }

  applySnapshot({ snapshot, items }: SnapshotMessage): void {
    if (this.confirmed && snapshot.revision < this.snapshot.revision) return;
    this.addItems(items, snapshot.head);
    // After a change of branch, the items on the screen may not be ancestors of the new head.
    if (snapshot.branch !== this.drawing?.snapshot.branch) this.transcript.dropEarlier();
    this.drawing = new Drawing(snapshot);
    this.keptSnapshot = undefined;
    this.confirmed = true;
    if (this.transcript.broken && !this.closingGap) this.inBackground(this.closeGap());
    this.redraw();
  }

  applyProgress(frame: Progress): void {
    if (!this.confirmed) return;
    const outcome = this.drawing.draw(frame);
    if (outcome === "gap") this.resync();
    if (outcome === "drawn") this.redraw();
  }

  applyAside(message: Extract<ServerMessage, { type: "presence" | "panel" | "notifications" | "moved" }>): void {
    const { type, session, ...part } = message;
    this.asides = { ...this.asides, ...("to" in part ? { movedTo: part.to } : part) };
    this.emitter.notify();
  }

  /** A heartbeat is sent after every frame that it counts, so any difference means that a frame was lost. */
  compare(standing: Standing | undefined): void {
    const own = this.confirmed ? this.drawing.standing : undefined;
    if (!own || standing?.revision !== own.revision || standing.position !== own.position) this.resync();
  }

  disconnected(): void {
    void this.showKept();
    if (!this.confirmed) return;
    this.confirmed = false;
    this.redraw();
  }

  end(reason: PierError): void {
    this.error ??= reason;
    if (this.confirmed) this.disconnected();
    else this.emitter.notify();
  }

  /** Fetches the page before the oldest item that is joined to the head. */
  loadOlder(): Promise<void> {
    this.loadingPage ??= this.fetchPage().finally(() => {
      this.loadingPage = undefined;
    });
    return this.loadingPage;
  }

  private async showKept(): Promise<void> {
    const kept = this.view ? undefined : await this.kept?.session(this.id);
    // A snapshot may have come while the storage was being read.
    if (!kept || this.view || this.error) return;
    const { snapshot, items, heardAt } = kept;
    this.keptSnapshot = snapshot;
    this.roleOfMember = kept.role ?? this.roleOfMember;
    const hasOlder = hasItemsBefore(items, snapshot);
    this.view = { ...snapshot, items, gaps: [], hasOlder, confirmed: false, keptAt: heardAt };
    this.emitter.notify();
  }

  private async requestSnapshot(): Promise<number> {
    try {
      const { revision, role } = await this.requests.send("attach", {
        session: this.id,
        head: this.transcript.knownHead,
      });
      this.roleOfMember = role ?? this.roleOfMember;
      this.attached = { count: this.attached.count + 1, revision };
      this.emitter.notify();
      return revision;
    } catch (error) {
      if (error instanceof PierError && error.code === "not_found") this.end(error);
      throw error;
    }
  }

  private async fetchPage(): Promise<void> {
    if (this.keptSnapshot) await this.until(() => this.confirmed);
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
        this.drawing?.live.find(({ id }) => id === item.replaces),
      );
    });
    this.transcript.update(shown, head);
  }

  private async completeItem(item: Item): Promise<void> {
    this.transcript.replace(await complete(item, this.read));
    this.redraw();
  }

  /**
   * Ignores failures. Requests are resent after an outage, so a failure means that the session is gone. The view keeps
   * what it has.
   */
  private inBackground(work: Promise<void>): void {
    this.track(work).catch(() => {});
  }

  private redraw(): void {
    const { items, gaps } = this.transcript;
    const hasOlder = hasItemsBefore(items, this.snapshot);
    this.view = { ...this.snapshot, items, live: this.drawing.live, gaps, hasOlder, confirmed: this.confirmed };
    this.emitter.notify();
  }
}

function hasItemsBefore([oldest]: readonly Item[], { head }: Snapshot): boolean {
  return (oldest ? oldest.parent : head) !== null;
}
