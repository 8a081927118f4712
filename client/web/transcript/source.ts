/** Where the transcript's items come from: the session's view or, for a hit far back or on another branch, an excerpt. */

import { useEffect, useMemo, useRef, useState } from "react";
import type { Item, LiveItem, Session, TreeNode } from "../../index.ts";
import { useKeptAt, useSession, useView } from "../state/context.ts";
import { lastSeen, markSeen } from "../state/seen.ts";
import { attempt } from "../state/toasts.ts";

export interface Source {
  items: readonly Item[];
  live: readonly LiveItem[];
  gaps: readonly string[];
  running: boolean;
  /** `loadOlder` and `loadNewer` are undefined when there is nothing more in their direction. */
  loadOlder: (() => Promise<unknown>) | undefined;
  loadNewer?: (() => Promise<unknown>) | undefined;
  /** Loads older pages until the start is reached or `wanted` returns false. */
  loadToStart(wanted: () => boolean): Promise<void>;
}

const NONE: never[] = [];

const LOAD_AHEAD_PX = 900;
/**
 * The most pages to load automatically without getting a new row. A long turn folds into one row, so pages could keep
 * loading without ever filling the screen.
 */
const PAGES_UNASKED = 8;

/** An item that is further back than this is shown in an excerpt, which costs the same at any distance. */
const PAGES_BACK = 20;

export function isLoaded(session: Session, item: string): boolean {
  return session.view.items.some(({ id }) => id === item);
}

/** Loads older pages until the view has the item. Resolves with whether it does. */
export async function loadBackTo(session: Session, item: string): Promise<boolean> {
  for (let page = 0; page < PAGES_BACK && session.view.hasOlder && !isLoaded(session, item); page++) {
    await session.loadOlder();
  }
  return isLoaded(session, item);
}

export function useLatest(): Source {
  const session = useSession();
  const { items, live, gaps, run, hasOlder } = useView();
  const loadOlder = hasOlder ? () => session.loadOlder() : undefined;
  const loadToStart = async (wanted: () => boolean): Promise<void> => {
    while (session.view.hasOlder && wanted()) await session.loadOlder();
  };
  return { items, live, gaps, running: run !== null, loadOlder, loadToStart };
}

/** @param onMissing Is called if the item cannot be read. */
export function useExcerpt(around: string, onMissing: () => void): Source {
  const session = useSession();
  const [{ items, atEnd }, setExcerpt] = useState({ items: [] as Item[], atEnd: true });
  useEffect(() => {
    const pages = Promise.all([session.history(around), session.history(around, { newer: true })]);
    let shown = true;
    pages.catch(() => shown && onMissing());
    attempt(pages.then(([older, newer]) => setExcerpt({ items: older.concat(newer.slice(1)), atEnd: false })));
    return () => {
      shown = false;
    };
  }, [session, around, onMissing]);

  const [parent, last] = [items[0]?.parent, items.at(-1)?.id];
  /** Loads the page that ends with `from`. Resolves with the id of the item that the next older page ends with. */
  const loadOlder = async (from: string): Promise<string | null | undefined> => {
    const older = await session.history(from);
    setExcerpt((now) => (now.items[0]?.parent === from ? { ...now, items: older.concat(now.items) } : now));
    return older[0]?.parent;
  };
  const loadToStart = async (wanted: () => boolean): Promise<void> => {
    let from = parent;
    while (from && wanted()) from = await loadOlder(from);
  };
  const loadNewer = async (from: string): Promise<void> => {
    const newer = (await session.history(from, { newer: true })).slice(1);
    setExcerpt((now) =>
      now.items.at(-1)?.id === from ? { items: now.items.concat(newer), atEnd: newer.length === 0 } : now,
    );
  };
  return {
    items,
    live: NONE,
    gaps: NONE,
    running: false,
    loadOlder: parent ? () => loadOlder(parent) : undefined,
    loadNewer: last && !atEnd ? () => loadNewer(last) : undefined,
    loadToStart,
  };
}

/**
 * Loads the next page when the reader is near either end of what is loaded.
 *
 * @param offset Undefined until the list knows where it has opened.
 */
export function usePaging(
  { items, loadOlder, loadNewer }: Source,
  rowCount: number,
  offset: number | undefined,
  end: number,
): void {
  const unasked = useRef({ rowCount, pages: 0 });
  const [first, last] = [items[0]?.id, items.at(-1)?.id];
  const nearTop = offset !== undefined && offset < LOAD_AHEAD_PX;
  const nearEnd = offset !== undefined && end - offset < LOAD_AHEAD_PX;
  // biome-ignore lint/correctness/useExhaustiveDependencies: run only when a page loads or an edge is reached.
  useEffect(() => {
    if (unasked.current.rowCount !== rowCount) unasked.current = { rowCount, pages: 0 };
    const load = (nearTop && loadOlder) || (nearEnd && loadNewer);
    // Loading fails only if the session is gone, and the page reports that elsewhere.
    if (load && unasked.current.pages++ < PAGES_UNASKED) load().catch(() => {});
  }, [nearTop, nearEnd, first, last]);
}

/**
 * Maps the id of each loaded item that has alternatives to those alternatives. The server is asked about each item once
 * per branch.
 */
export function useSiblings(items: readonly Item[], branch: number): ReadonlyMap<string, TreeNode[]> {
  const session = useSession();
  const asked = useRef({ branch, ids: new Set<string>() });
  const [groups, setGroups] = useState<ReadonlyMap<string, TreeNode[]>>(new Map());
  useEffect(() => {
    if (asked.current.branch !== branch) asked.current = { branch, ids: new Set() };
    const { ids } = asked.current;
    const fresh = items.filter(({ id }) => !ids.has(id)).map(({ id }) => id);
    for (const id of fresh) ids.add(id);
    const add = (found: TreeNode[][]): void => {
      const entries = found.flatMap((group) => group.map(({ id }) => [id, group] as const));
      if (entries.length > 0) setGroups((known) => new Map([...known, ...entries]));
    };
    // The request fails only if the session is gone, and the page reports that elsewhere.
    session.siblings(fresh).then(add, () => {});
  }, [session, items, branch]);
  return groups;
}

/**
 * Returns the ids of the items that arrived while the person was away. While the tab is visible, also marks the session
 * as seen.
 */
export function useNews(items: readonly Item[]): ReadonlySet<string> {
  const session = useSession();
  const [left, setLeft] = useState(() => awayFrom(session.id, session.view.head));
  const isKept = useKeptAt() !== undefined;
  useEffect(() => {
    // The browser's copy has no news. The person counts as away until the first snapshot has replaced it.
    if (isKept) return;
    const mark = (): void => {
      if (!document.hidden) markSeen(session.id, session.view.head);
    };
    const returned = (): void => {
      const since = document.hidden ? undefined : awayFrom(session.id, session.view.head);
      if (since) setLeft(since);
      mark();
    };
    let { head } = session.view;
    const unsubscribe = session.subscribe(() => {
      if (head !== session.view.head) mark();
      head = session.view.head;
    });
    document.addEventListener("visibilitychange", returned);
    returned();
    return () => {
      unsubscribe();
      document.removeEventListener("visibilitychange", returned);
    };
  }, [session, isKept]);

  return useMemo(() => {
    const start = items.findIndex(({ parent }) => parent === left);
    return new Set(start === -1 ? [] : items.slice(start).map(({ id }) => id));
  }, [items, left]);
}

function awayFrom(session: string, head: string | null): string | undefined {
  const last = lastSeen(session);
  return last && last !== head ? last : undefined;
}
