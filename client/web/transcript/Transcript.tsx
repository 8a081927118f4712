import { useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDown } from "lucide-react";
import { type JSX, type ReactNode, useCallback, useEffect, useMemo, useRef, useState } from "react";
import type { Item } from "../../index.ts";
import { sent } from "../composer/sending.ts";
import { useSession, useSessionPart } from "../state/context.ts";
import { linkTo } from "../state/route.ts";
import { useSignal } from "../state/signal.ts";
import { attempt } from "../state/toasts.ts";
import { Branches } from "./Messages.tsx";
import { Memory, MemoryContext } from "./memory.ts";
import { RowView } from "./RowView.tsx";
import { finishedRows, folded, type LiveOutput, liveRows, type Row, showsItem } from "./rows.ts";
import { useFollowing } from "./scrolling.ts";
import { type Source, useExcerpt, useLatest, useNews, useSiblings } from "./source.ts";

const ESTIMATED_ROW_PX = 72;
/** Room for the button that loads more. It stays when the button goes, so that nothing moves. */
const TOP_PX = 56;
const LOAD_AHEAD_PX = 900;
/** A long turn folds into one row, so pages can come without the screen ever filling. */
const PAGES_UNASKED = 8;

/** @param target An item to show, in place of the end. */
export function Transcript({ target, empty }: { target: string | undefined; empty: ReactNode }): JSX.Element {
  const session = useSession();
  const isLoaded = useMemo(() => session.view.items.some(({ id }) => id === target), [session, target]);
  return target && !isLoaded ? (
    <Excerpt key={target} target={target} />
  ) : (
    <Latest key={target} target={target} empty={empty} />
  );
}

function Latest({ target, empty }: { target: string | undefined; empty: ReactNode }): JSX.Element {
  const source = useLatest();
  const news = useNews(source.items);
  const blank = source.items.length + source.live.length === 0;
  return (
    <Rows source={source} target={target} news={news}>
      {blank && empty}
    </Rows>
  );
}

function Excerpt({ target }: { target: string }): JSX.Element {
  const session = useSession();
  useEffect(() => sent.subscribe(() => location.assign(linkTo(session.id))), [session]);
  return (
    <>
      <p className="banner">
        <span>This is an earlier part of the session.</span>
        <a className="button" href={linkTo(session.id)}>
          Back to the latest
        </a>
      </p>
      <Rows source={useExcerpt(target)} target={target} excerpt />
    </>
  );
}

interface Props {
  source: Source;
  target: string | undefined;
  news?: ReadonlySet<string>;
  excerpt?: boolean;
  children?: ReactNode;
}

function Rows({ source, target, news, excerpt = false, children }: Props): JSX.Element {
  const [memory] = useState(() => Object.assign(new Memory(), { following: !target }));
  const rows = useRows(source, memory, target);
  const siblings = useSiblings(
    source.items,
    useSessionPart(({ snapshot }) => snapshot.branch),
  );
  const ref = useRef<HTMLElement>(null);
  const [following, toEnd] = useFollowing(ref, memory, !excerpt);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => ref.current,
    getItemKey: useCallback((index: number) => rows[index]?.key ?? index, [rows]),
    estimateSize: () => ESTIMATED_ROW_PX,
    // Not rounded, or the errors of the rows above the reader would add up to a shift.
    measureElement: (element) => element.getBoundingClientRect().height,
    overscan: 6,
    paddingStart: TOP_PX,
    paddingEnd: 16,
    // The reader's row keeps its place when rows come before it. Keeping to the end is `useFollowing`'s job.
    anchorTo: "end",
    scrollEndThreshold: -1,
  });
  const shown = list.getVirtualItems();
  usePaging(source, rows.length, list.scrollOffset ?? 0, list.getTotalSize() - (ref.current?.clientHeight ?? 0));
  useEffect(() => sent.subscribe(toEnd));

  const targetIndex = target ? rows.findIndex((row) => showsItem(row, target)) : -1;
  const arrived = useRef(false);
  useEffect(() => {
    if (targetIndex === -1 || arrived.current) return;
    arrived.current = true;
    list.scrollToIndex(targetIndex, { align: "center" });
  }, [list, targetIndex]);

  const firstNew = news?.size ? rows.findIndex((row) => itemsOf(row).some(({ id }) => news.has(id))) : -1;
  const draw = (row: Row, index: number): JSX.Element => {
    // An item can have several rows, and a closed fold stands for its members.
    const before = new Set(itemsOf(rows[index - 1]));
    const forking = itemsOf(row).find((item) => siblings.has(item.id) && !before.has(item));
    return (
      <>
        {index === firstNew && <p className="since">New since you left</p>}
        {forking && <Branches group={siblings.get(forking.id) ?? []} current={forking.id} />}
        <RowView row={row} live={outputOf(row, source)} />
      </>
    );
  };

  return (
    <MemoryContext value={memory}>
      <div className="transcript-frame">
        <section ref={ref} className="transcript" aria-label="Transcript" tabIndex={0}>
          <div className="rows" style={{ height: list.getTotalSize() }}>
            {source.loadOlder && (
              <button
                type="button"
                className="more older"
                onClick={() => source.loadOlder && attempt(source.loadOlder())}
              >
                Load earlier messages
              </button>
            )}
            <div className="window" style={{ top: shown[0]?.start }}>
              {shown.map(({ key, index }) => {
                const row = rows[index] as Row;
                const className = index === targetIndex ? "row target" : "row";
                return (
                  <div key={key} ref={list.measureElement} className={className} data-index={index} data-row={row.key}>
                    {draw(row, index)}
                  </div>
                );
              })}
            </div>
          </div>
          {children}
        </section>
        {!following && !excerpt && (
          <button type="button" className="to-end" onClick={toEnd}>
            <ArrowDown size={15} /> Latest
          </button>
        )}
      </div>
    </MemoryContext>
  );
}

function useRows({ items, live, gaps, running, loadOlder }: Source, memory: Memory, target: string | undefined): Row[] {
  const choices = useSignal(memory.choices);
  const hasOlder = loadOlder !== undefined;
  const finished = useMemo(() => finishedRows(items, gaps, hasOlder), [items, gaps, hasOlder]);
  const settled = useMemo(() => {
    const holdsTarget = (members: Row[]): boolean => members.some((row) => target && showsItem(row, target));
    const isOpen = (key: string, members: Row[]): boolean =>
      choices.get(key) ?? (memory.holdsOpen(members) || holdsTarget(members));
    return folded(finished, running, isOpen);
  }, [finished, running, choices, memory, target]);
  return useMemo(() => settled.concat(liveRows(live)), [settled, live]);
}

function usePaging({ items, loadOlder, loadNewer }: Source, rowCount: number, offset: number, end: number): void {
  const unasked = useRef({ rowCount, pages: 0 });
  const [first, last] = [items[0]?.id, items.at(-1)?.id];
  const [nearTop, nearEnd] = [offset < LOAD_AHEAD_PX, end - offset < LOAD_AHEAD_PX];
  // biome-ignore lint/correctness/useExhaustiveDependencies: once for each page that comes, or edge that is reached.
  useEffect(() => {
    if (unasked.current.rowCount !== rowCount) unasked.current = { rowCount, pages: 0 };
    const load = (nearTop && loadOlder) || (nearEnd && loadNewer);
    // A failure means that the session is gone, which the page says elsewhere.
    if (load && unasked.current.pages++ < PAGES_UNASKED) load().catch(() => {});
  }, [nearTop, nearEnd, first, last]);
}

function itemsOf(row: Row | undefined): Item[] {
  if (row?.type === "fold") return row.open ? [] : row.members.flatMap(itemsOf);
  return [row?.item, row?.type === "tool" ? row.result : undefined].filter((item) => item !== undefined);
}

function outputOf(row: Row, { live }: Source): LiveOutput | undefined {
  if (row.type !== "tool" || row.result) return undefined;
  return live.find((item): item is LiveOutput => item.kind === "tool" && item.callId === row.callId);
}
