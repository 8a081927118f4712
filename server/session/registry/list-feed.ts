/** Sends the first page of the session list to those who watch it, whenever one of its sessions changes. */

import pLimit from "p-limit";
import { Coalescer } from "../../../local/coalescer.ts";
import { PierError } from "../../../protocol/errors.ts";
import { encodeFrame } from "../../../protocol/frames.ts";
import type { ServerMessage } from "../../../protocol/messages.ts";
import type { SessionPage } from "../../../protocol/snapshot.ts";
import { TEAM } from "../../../protocol/team.ts";
import { OWNER_TOKEN, OWNER_TOKENS_SCOPE, roleIn, type Scope, type Sharing } from "../../common/scope.ts";
import type { ListFilter } from "../../store/store.ts";
import type { Deps } from "../deps.ts";
import { Fanout, type Recipient } from "../live/fanout.ts";

/** Changes are gathered for this long, since a busy server commits many times a second. */
const COALESCE_MS = 200;

/** A session that is shared with the team is in every list, so its changes are gathered for this long for each list. */
const TEAM_MS_PER_FEED = 10;

const LIST = "list of ";

/** What a list covers: a guest's one session, or a scope. */
export type ListView = Pick<ListFilter, "only" | "scope">;

/** The topic that stands for one account's list or, with `TEAM`, for everybody's. */
export function listOf(user: string): string {
  return LIST + user;
}

interface Watched {
  view: ListView;
  feed: ListFeed;
  viewers: Set<Recipient>;
}

/** One feed for each view, since nobody may even learn when a session outside their list changes. */
export class ListFeeds {
  private readonly ofGuests = new Map<string, Watched>();
  private readonly ofScopes = new Map<string, Watched>();
  /** The sessions that have changed, and have yet to be matched with the scopes. */
  private readonly unmatched = new Set<string>();
  private readonly matching: Coalescer;

  constructor(
    private readonly deps: Deps,
    private readonly firstPage: (view: ListView) => Promise<SessionPage>,
  ) {
    this.matching = new Coalescer(deps.clock, () => void this.match());
  }

  watch(viewer: Recipient, view: ListView): Promise<void> {
    const [feeds, key] = this.placeOf(view);
    const watched = feeds.get(key) ?? {
      view,
      feed: new ListFeed(this.deps, () => this.firstPage(view)),
      viewers: new Set<Recipient>(),
    };
    feeds.set(key, watched);
    watched.viewers.add(viewer);
    return watched.feed.watch(viewer, () => watched.viewers.has(viewer));
  }

  unwatch(viewer: Recipient, view: ListView): void {
    const [feeds, key] = this.placeOf(view);
    const watched = feeds.get(key);
    watched?.viewers.delete(viewer);
    watched?.feed.unwatch(viewer);
    if (watched?.viewers.size !== 0) return;
    watched.feed.close();
    feeds.delete(key);
  }

  /** @param topic A session's id, or what `listOf` gives. */
  changed(topic: string): void {
    this.ofGuests.get(topic)?.feed.changed(COALESCE_MS, topic);
    if (this.ofScopes.size === 0) return;
    this.unmatched.add(topic);
    this.matching.schedule(COALESCE_MS);
  }

  /** Sends the list again if it has changed, in case this node missed another node's announcement of a change. */
  refresh(): void {
    for (const { feed } of this.all) feed.changed(COALESCE_MS);
  }

  close(): void {
    this.matching.cancel();
    for (const { feed } of this.all) feed.close();
  }

  private get all(): Watched[] {
    return [...this.ofGuests.values(), ...this.ofScopes.values()];
  }

  private placeOf({ only, scope }: ListView): [Map<string, Watched>, string] {
    return only === undefined ? [this.ofScopes, JSON.stringify(scope)] : [this.ofGuests, only];
  }

  private async match(): Promise<void> {
    const topics = [...this.unmatched];
    this.unmatched.clear();
    const shared = await this.deps.store.sharing(topics).catch(() => undefined);
    if (!shared) return this.refresh();

    const teamMs = this.ofScopes.size * TEAM_MS_PER_FEED;
    for (const { view, feed } of this.ofScopes.values()) {
      const { scope = OWNER_TOKENS_SCOPE } = view;
      for (const topic of topics) {
        const sharing = shared.get(topic);
        if (concerns(topic, sharing, { ...scope, team: false })) feed.changed(0, topic);
        else if (concerns(topic, sharing, scope)) feed.changed(teamMs, topic);
      }
    }
  }
}

function concerns(topic: string, sharing: Sharing | undefined, scope: Scope): boolean {
  if (sharing) return roleIn(sharing, scope) !== undefined;
  if (topic === listOf(TEAM)) return scope.team === true;
  // A node of the first release announces a deletion by the session's id alone, and has only the owner token's sessions.
  return scope.owners.includes(topic.startsWith(LIST) ? topic.slice(LIST.length) : OWNER_TOKEN);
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

  changed(afterMs: number, session?: string): void {
    if (this.watchers.size === 0 && this.reads.activeCount === 0) return;
    if (session !== undefined) this.changes.add(session);
    if (!this.queued) this.updates.schedule(afterMs);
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
      if (this.watchers.size > 0) this.changed(COALESCE_MS);
    }
  }

  private async read(): Promise<SessionPage> {
    const page = await this.firstPage();
    this.latest = encodeFrame({ type: "sessions", ...page } satisfies ServerMessage);
    return page;
  }
}
