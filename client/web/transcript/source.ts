/** Where the transcript's items come from: the session's view or, for a hit far back or on another branch, an excerpt. */

import { useEffect, useMemo, useRef, useState } from "react";
import type { Item, LiveItem, TreeNode } from "../../index.ts";
import { useSession, useView } from "../state/context.ts";
import { linkTo } from "../state/route.ts";
import { lastSeen, markSeen } from "../state/seen.ts";
import { attempt } from "../state/toasts.ts";

export interface Source {
  items: readonly Item[];
  live: readonly LiveItem[];
  gaps: readonly string[];
  running: boolean;
  /** Each is absent when there is nothing more in its direction. */
  loadOlder: (() => Promise<unknown>) | undefined;
  loadNewer?: (() => Promise<unknown>) | undefined;
}

const NONE: never[] = [];

export function useLatest(): Source {
  const session = useSession();
  const { items, live, gaps, run, hasOlder } = useView();
  return { items, live, gaps, running: run !== null, loadOlder: hasOlder ? () => session.loadOlder() : undefined };
}

export function useExcerpt(around: string): Source {
  const session = useSession();
  const [{ items, atEnd }, setExcerpt] = useState({ items: [] as Item[], atEnd: true });
  useEffect(() => {
    const pages = Promise.all([session.history(around), session.history(around, { newer: true })]);
    pages.catch(() => location.replace(linkTo(session.id)));
    attempt(pages.then(([older, newer]) => setExcerpt({ items: older.concat(newer.slice(1)), atEnd: false })));
  }, [session, around]);

  const [parent, last] = [items[0]?.parent, items.at(-1)?.id];
  const loadOlder = async (from: string): Promise<void> => {
    const older = await session.history(from);
    setExcerpt((now) => (now.items[0]?.parent === from ? { ...now, items: older.concat(now.items) } : now));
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
  };
}

/** The alternatives of each loaded item that has any, by its id. Each item is asked about once for each branch. */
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
    // It fails only once the session is gone, which the page says elsewhere.
    session.siblings(fresh).then(add, () => {});
  }, [session, items, branch]);
  return groups;
}

/** The ids of the items that came while the person was away. Marks the rest as seen. */
export function useNews(items: readonly Item[]): ReadonlySet<string> {
  const session = useSession();
  const [left, setLeft] = useState(() => awayFrom(session.id, session.view.head));
  useEffect(() => {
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
    mark();
    return () => {
      unsubscribe();
      document.removeEventListener("visibilitychange", returned);
    };
  }, [session]);

  return useMemo(() => {
    const start = items.findIndex(({ parent }) => parent === left);
    return new Set(start === -1 ? [] : items.slice(start).map(({ id }) => id));
  }, [items, left]);
}

function awayFrom(session: string, head: string | null): string | undefined {
  const last = lastSeen(session);
  return last && last !== head ? last : undefined;
}
