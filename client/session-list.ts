/** The session list, kept current for as long as anyone watches it. */

import type { SessionPage, SessionSummary } from "../protocol/snapshot.ts";
import { Emitter, type Unsubscribe } from "./emitter.ts";
import type { Requests } from "./requests.ts";

export interface ListView {
  /** The most recently changed first. */
  sessions: readonly SessionSummary[];
  hasMore: boolean;
  /** False until the first page has come. */
  loaded: boolean;
}

export interface SessionList {
  /** Immutable, and replaced on change. Current only while the list has a subscriber. */
  readonly view: ListView;
  readonly subscribe: (listener: () => void) => Unsubscribe;
  /** Loads one more page, which is then kept current too. */
  loadMore(): Promise<void>;
}

export class WatchedList implements SessionList {
  view: ListView = { sessions: [], hasMore: false, loaded: false };
  private readonly emitter = new Emitter();
  private subscribers = 0;
  private first: SessionPage | undefined;
  private pages = 1;
  private refreshing: Promise<void> | undefined;

  constructor(private readonly requests: Requests) {}

  readonly subscribe = (listener: () => void): Unsubscribe => {
    const unsubscribe = this.emitter.subscribe(listener);
    if (++this.subscribers === 1) this.tellServer();
    let subscribed = true;
    return () => {
      if (subscribed && --this.subscribers === 0) this.tellServer();
      subscribed = false;
      unsubscribe();
    };
  };

  async loadMore(): Promise<void> {
    if (!this.view.hasMore) return;
    this.pages++;
    await this.refresh();
  }

  /** Shows an earlier client's list until the server's first page replaces it. */
  showKept(sessions: readonly SessionSummary[]): void {
    this.view = { sessions, hasMore: false, loaded: true };
  }

  connected(): void {
    if (this.subscribers > 0) this.tellServer();
  }

  /** After any change the server pushes only the first page, so the later pages are read again each time. */
  received(first: SessionPage): void {
    this.first = first;
    this.refresh().catch(() => {});
  }

  private tellServer(): void {
    // Fails only once the client is closed.
    this.requests.send("watchList", { watch: this.subscribers > 0 }).catch(() => {});
  }

  private refresh(): Promise<void> {
    this.refreshing ??= this.readPages().finally(() => {
      this.refreshing = undefined;
    });
    return this.refreshing;
  }

  private async readPages(): Promise<void> {
    let read: { first: SessionPage | undefined; pages: number };
    do {
      read = { first: this.first, pages: this.pages };
      const sessions = [...(read.first?.sessions ?? [])];
      let cursor = read.first?.next ?? null;
      for (let page = 1; page < read.pages && cursor !== null; page++) {
        const further: SessionPage = await this.requests.send("list", { cursor });
        sessions.push(...further.sessions);
        cursor = further.next;
      }
      this.view = { sessions, hasMore: cursor !== null, loaded: true };
      this.emitter.notify();
      // Yield, so that the other frames that arrived with this one are applied before the check below.
      await Promise.resolve();
    } while (read.first !== this.first || read.pages !== this.pages);
  }
}
