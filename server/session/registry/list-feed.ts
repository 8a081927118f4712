/** Sends the first page of the session list to those who watch it, whenever any session changes. */

import pLimit from "p-limit";
import { Coalescer } from "../../../local/coalescer.ts";
import { PierError } from "../../../protocol/errors.ts";
import { encodeFrame } from "../../../protocol/frames.ts";
import type { ServerMessage } from "../../../protocol/messages.ts";
import type { SessionPage } from "../../../protocol/snapshot.ts";
import type { Deps } from "../deps.ts";
import { Fanout, type Recipient } from "../live/fanout.ts";

/** Changes are gathered for this long, since a busy server commits many times a second. */
const COALESCE_MS = 200;

/** One feed for the owner, and one for each session's guests, who must not even learn when another session changes. */
export class ListFeeds {
  private readonly feeds = new Map<string | undefined, { feed: ListFeed; viewers: Set<Recipient> }>();

  constructor(
    private readonly deps: Deps,
    private readonly firstPage: (only: string | undefined) => Promise<SessionPage>,
  ) {}

  watch(viewer: Recipient, only: string | undefined): Promise<void> {
    const { feed, viewers } = this.feeds.get(only) ?? {
      feed: new ListFeed(this.deps, () => this.firstPage(only)),
      viewers: new Set<Recipient>(),
    };
    this.feeds.set(only, { feed, viewers: viewers.add(viewer) });
    return feed.watch(viewer, () => viewers.has(viewer));
  }

  unwatch(viewer: Recipient, only: string | undefined): void {
    const watched = this.feeds.get(only);
    watched?.viewers.delete(viewer);
    watched?.feed.unwatch(viewer);
    if (watched?.viewers.size !== 0) return;
    watched.feed.close();
    this.feeds.delete(only);
  }

  changed(session: string): void {
    this.feeds.get(undefined)?.feed.changed(session);
    this.feeds.get(session)?.feed.changed(session);
  }

  /** Sends the list again if it has changed, in case this node missed another node's announcement of a change. */
  refresh(): void {
    for (const { feed } of this.feeds.values()) feed.changed();
  }

  close(): void {
    for (const { feed } of this.feeds.values()) feed.close();
  }
}

class ListFeed {
  private latest: Uint8Array = new Uint8Array(0);
  /** The page that was last sent, or undefined if the watchers may not all have the same page. */
  private sent: Uint8Array | undefined;
  /** The sessions that have changed since the last page was sent. */
  private readonly changes = new Set<string>();
  private readonly watchers = new Fanout<Recipient>(() => this.latest);
  /** Pages are read one at a time, so that an older page is never sent after a newer one. */
  private readonly reads = pLimit(1);
  private readonly updates: Coalescer;
  /** True while an update is waiting behind a slow read. That update will include any further change. */
  private queued = false;

  constructor(
    private readonly deps: Deps,
    private readonly firstPage: () => Promise<SessionPage>,
  ) {
    this.updates = new Coalescer(deps.clock, () => {
      this.queued = true;
      void this.reads(() => this.publish());
    });
  }

  /** @param wanted Called just before the viewer is added, since the viewer may have left while the page was read. */
  watch(viewer: Recipient, wanted: () => boolean): Promise<void> {
    return this.reads(async () => {
      await this.read();
      this.sent = undefined;
      if (wanted()) this.watchers.admit(viewer);
    });
  }

  unwatch(viewer: Recipient): void {
    this.watchers.remove(viewer);
  }

  changed(session?: string): void {
    if (this.watchers.size === 0 && this.reads.activeCount === 0) return;
    if (session !== undefined) this.changes.add(session);
    if (!this.queued) this.updates.schedule(COALESCE_MS);
  }

  close(): void {
    this.updates.cancel();
    this.watchers.dismiss();
  }

  private async publish(): Promise<void> {
    this.queued = false;
    const changes = [...this.changes];
    this.changes.clear();
    try {
      const listed = new Set((await this.read()).sessions.map(({ id }) => id));
      // Receiving the first page also makes a client read its later pages, or the archive, again. So if a session that
      // is not on the first page has changed, the page is sent even though it is the same.
      const changedElsewhere = changes.some((id) => !listed.has(id));
      if (changedElsewhere || !this.sent || Buffer.compare(this.sent, this.latest) !== 0)
        this.watchers.broadcast(this.latest);
      this.sent = this.latest;
    } catch (error) {
      if (error instanceof PierError && error.code === "unavailable") return;
      this.deps.log.error({ err: error }, "could not read the session list");
      if (this.watchers.size > 0) this.changed();
    }
  }

  private async read(): Promise<SessionPage> {
    const page = await this.firstPage();
    this.latest = encodeFrame({ type: "sessions", ...page } satisfies ServerMessage);
    return page;
  }
}
