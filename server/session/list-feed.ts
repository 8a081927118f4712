/** Sends the first page of the session list to those who watch it, whenever any session changes. */

import pLimit from "p-limit";
import { PierError } from "../../protocol/errors.ts";
import { encodeFrame } from "../../protocol/frames.ts";
import type { ServerMessage } from "../../protocol/messages.ts";
import type { SessionPage } from "../../protocol/snapshot.ts";
import { Audience, type Viewer } from "./audience.ts";
import type { Cancel, Environment } from "./environment.ts";

/** A busy server stores many things a second, and a list need not follow each. */
const COALESCE_MS = 200;

/** The owner's feed, and one for the guests of each session, who must not even see when another changes. */
export class ListFeeds {
  private readonly feeds = new Map<string | undefined, { feed: ListFeed; viewers: Set<Viewer> }>();

  constructor(
    private readonly environment: Environment,
    private readonly firstPage: (only: string | undefined) => Promise<SessionPage>,
  ) {}

  watch(viewer: Viewer, only: string | undefined): Promise<void> {
    const { feed, viewers } = this.feeds.get(only) ?? {
      feed: new ListFeed(this.environment, () => this.firstPage(only)),
      viewers: new Set<Viewer>(),
    };
    this.feeds.set(only, { feed, viewers: viewers.add(viewer) });
    return feed.watch(viewer, () => viewers.has(viewer));
  }

  unwatch(viewer: Viewer, only: string | undefined): void {
    const watched = this.feeds.get(only);
    watched?.viewers.delete(viewer);
    watched?.feed.unwatch(viewer);
    if (watched?.viewers.size !== 0) return;
    watched.feed.close();
    this.feeds.delete(only);
  }

  changed(session: string): void {
    this.feeds.get(undefined)?.feed.changed();
    this.feeds.get(session)?.feed.changed();
  }

  /** For changes that other nodes may have made unannounced. */
  refresh(): void {
    for (const { feed } of this.feeds.values()) feed.changed();
  }

  close(): void {
    for (const { feed } of this.feeds.values()) feed.close();
  }
}

class ListFeed {
  private latest: Uint8Array = new Uint8Array(0);
  /** What every watcher has, if they all have the same. */
  private sent: Uint8Array | undefined;
  private readonly watchers = new Audience<Viewer>(() => this.latest);
  /** One at a time, so that an older page never follows a newer one. */
  private readonly reads = pLimit(1);
  private cancel: Cancel | undefined;

  constructor(
    private readonly environment: Environment,
    private readonly firstPage: () => Promise<SessionPage>,
  ) {}

  /** @param wanted Asked at the last moment, since the viewer may have left while the page was read. */
  watch(viewer: Viewer, wanted: () => boolean): Promise<void> {
    return this.reads(async () => {
      await this.read();
      this.sent = undefined;
      if (wanted()) this.watchers.admit(viewer);
    });
  }

  unwatch(viewer: Viewer): void {
    this.watchers.remove(viewer);
  }

  changed(): void {
    if (this.cancel || (this.watchers.size === 0 && this.reads.activeCount === 0)) return;
    this.cancel = this.environment.clock.after(COALESCE_MS, () => void this.reads(() => this.publish()));
  }

  close(): void {
    this.cancel?.();
    this.watchers.dismiss();
  }

  private async publish(): Promise<void> {
    this.cancel = undefined;
    try {
      await this.read();
      if (!this.sent || Buffer.compare(this.sent, this.latest) !== 0) this.watchers.broadcast(this.latest);
      this.sent = this.latest;
    } catch (error) {
      if (error instanceof PierError && error.code === "unavailable") return;
      this.environment.log.error({ err: error }, "could not read the session list");
      if (this.watchers.size > 0) this.changed();
    }
  }

  private async read(): Promise<void> {
    const page = await this.firstPage();
    this.latest = encodeFrame({ type: "sessions", ...page } satisfies ServerMessage);
  }
}
