/** Draws the rows that are near the reader. */

import { elementScroll, useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDown } from "lucide-react";
import {
  type JSX,
  type ReactNode,
  useCallback,
  useDeferredValue,
  useEffect,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import { sent } from "../composer/sending.ts";
import { useSessionPart } from "../state/context.ts";
import { keepPlace } from "../state/places.ts";
import { Button } from "../ui/Button.tsx";
import { useSignal } from "../util/signal.ts";
import { Memory, MemoryContext } from "./memory.ts";
import { type Arrival, itemsOf, placeIn, useArrival } from "./position/arrival.ts";
import { type Sought, useHitRow } from "./position/hit.ts";
import { useEdgeKeys } from "./position/keys.ts";
import { Marks } from "./position/Marks.tsx";
import { Scrolling } from "./position/scrolling.ts";
import { useSwitching } from "./position/switching.ts";
import { finishedRows, folded, liveRows } from "./rows/rows.ts";
import type { LiveOutput, Row } from "./rows/types.ts";
import { type Source, usePaging, useSiblings } from "./source.ts";
import { Branches } from "./views/Branches.tsx";
import { RowView } from "./views/RowView.tsx";

/** About the mean of a prompt, a fold and an answer. With less, the first frame would draw rows that it does not show. */
const ESTIMATED_ROW_PX = 160;
const OVERSCAN_ROWS = 6;
/** Room for the button that loads earlier messages. The room stays after the button is gone, so that nothing moves. */
const TOP_PX = 56;

export interface RowListProps {
  source: Source;
  /** The address under which the reader's place is kept. */
  link: string;
  sought: Sought | undefined;
  arrival: Arrival;
  arrive(next: Arrival): void;
  news?: ReadonlySet<string>;
  /** Given for an excerpt only. */
  leaveExcerpt?: () => void;
  children?: ReactNode;
}

export function RowList(props: RowListProps): JSX.Element {
  const { link, sought, arrival, arrive, news, leaveExcerpt, children } = props;
  const { at } = arrival;
  const excerpt = leaveExcerpt !== undefined;
  const place = typeof at === "object" ? at : undefined;
  const [memory] = useState(() => new Memory(place?.drawn));
  const [scrolling] = useState(() => new Scrolling(memory, !excerpt, at === "end"));
  const ref = useRef<HTMLElement>(null);
  const [source, switchBranch] = useSwitching(ref, props.source, excerpt, arrive);

  const { finished, rows } = useRows(source, memory);
  const hit = useHitRow(finished, sought, memory);
  const hitKey = hit?.key;
  // This opens the row's card, and the fold that holds it.
  useLayoutEffect(() => {
    if (at === "hit" && hitKey) memory.choose(hitKey, true);
  }, [at, hitKey, memory]);
  const siblings = useSiblings(
    source.items,
    useSessionPart(({ snapshot }) => snapshot.branch),
  );

  // This comes before the list looks at the box, or it would first draw the rows at the top, only to leave them.
  useLayoutEffect(() => {
    const box = ref.current as HTMLElement;
    if (scrolling.following) box.scrollTop = box.scrollHeight;
  }, [scrolling]);

  // Rows above the window do not hold up the first frame. Away from the end, short rows would leave a gap without them.
  const overscan = useDeferredValue(OVERSCAN_ROWS, at === "end" ? 0 : OVERSCAN_ROWS);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => ref.current,
    getItemKey: useCallback((index: number) => rows[index]?.key ?? index, [rows]),
    estimateSize: () => ESTIMATED_ROW_PX,
    measureElement: heightOf,
    scrollToFn: (...to) => scrolling.move(() => elementScroll(...to)),
    overscan,
    paddingStart: TOP_PX,
    paddingEnd: 16,
    // Keeps the reader's row in place when rows are added above it. Following the end is left to `Scrolling`.
    anchorTo: "end",
    scrollEndThreshold: -1,
  });
  const shown = list.getVirtualItems();
  const offset = list.scrollElement ? (list.scrollOffset ?? 0) : undefined;
  usePaging(source, rows.length, offset, list.getTotalSize() - (list.scrollRect?.height ?? 0));

  // Left to itself, the list notices a frame later that a reply has grown, and the page is painted twice.
  const growing = source.live.length > 0 ? rows.at(-1) : undefined;
  useLayoutEffect(() => {
    const element = growing && list.elementsCache.get(growing.key);
    if (element) list.resizeItem(list.indexFromElement(element), heightOf(element));
  }, [growing, list]);

  const notePlace = useRef((_box: HTMLElement): void => {});
  notePlace.current = (box) => {
    const now = scrolling.following || (scrolling.atEnd && !sought) ? "end" : placeIn(box, rows, excerpt);
    if (now) keepPlace(link, now);
  };
  useLayoutEffect(() => {
    const box = ref.current as HTMLElement;
    return scrolling.watch(box, () => notePlace.current(box));
  }, [scrolling]);
  const onWordsFound = useArrival(arrival, hitKey, rows, list, scrolling);
  const awayFromEnd = useSignal(scrolling.awayFromEnd);
  const loadingStart = useEdgeKeys(ref, scrolling, source, leaveExcerpt ?? scrolling.toEnd);
  useEffect(() => (excerpt ? undefined : sent.subscribe(scrolling.toEnd)), [excerpt, scrolling]);

  const firstNew = news?.size ? rows.findIndex((row) => itemsOf(row).some(({ id }) => news.has(id))) : -1;
  const draw = (row: Row, index: number): JSX.Element => {
    // An item can have several rows, and a closed fold stands for its members.
    const before = new Set(itemsOf(rows[index - 1]));
    const forking = itemsOf(row).find((item) => siblings.has(item.id) && !before.has(item));
    return (
      <>
        {index === firstNew && <p className="since">New since you left</p>}
        {forking && (
          <Branches
            group={siblings.get(forking.id) ?? []}
            current={forking.id}
            onSwitch={(item, step) => switchBranch(row.key, item, step)}
            arrivedBy={scrolling.holding && forking.id === place?.item ? arrival.step : undefined}
          />
        )}
        <RowView row={row} live={outputOf(row, source)} />
        {row.key === hit?.key && sought?.query && (
          <Marks hit={hit} query={sought.query} scrolling={scrolling} onFound={onWordsFound} />
        )}
      </>
    );
  };

  return (
    <MemoryContext value={memory}>
      <div className="transcript-frame">
        <section ref={ref} className="transcript" aria-label="Transcript" tabIndex={0}>
          <div className="rows" style={{ height: list.getTotalSize() }}>
            {source.loadOlder && <Button className="more older" label="Load earlier messages" act={source.loadOlder} />}
            <div className="window" style={{ top: shown[0]?.start }}>
              {shown.map(({ key, index }) => {
                const row = rows[index] as Row;
                const className = row.key === hitKey ? "row target" : "row";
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
        {loadingStart && (
          <p className="to-start" role="status">
            Loading back to the start…
          </p>
        )}
        {awayFromEnd && !excerpt && (
          <button type="button" className="to-end" onClick={scrolling.toEnd}>
            <ArrowDown size={15} /> Latest
          </button>
        )}
      </div>
    </MemoryContext>
  );
}

/** Not rounded, or the errors of the rows above the reader would add up to a shift. */
function heightOf(row: Element): number {
  return row.getBoundingClientRect().height;
}

/** Returns the rows to draw, and `finished`, which also includes the rows inside closed folds. */
function useRows({ items, live, gaps, running, loadOlder }: Source, memory: Memory): { finished: Row[]; rows: Row[] } {
  const choices = useSignal(memory.choices);
  const hasOlder = loadOlder !== undefined;
  const finished = useMemo(() => finishedRows(items, gaps, hasOlder), [items, gaps, hasOlder]);
  const settled = useMemo(
    () => folded(finished, running, (key, members) => choices.get(key) ?? memory.holdsOpen(members)),
    [finished, running, choices, memory],
  );
  return { finished, rows: useMemo(() => settled.concat(liveRows(live)), [settled, live]) };
}

function outputOf(row: Row, { live }: Source): LiveOutput | undefined {
  if (row.type !== "tool" || row.result) return undefined;
  return live.find((item): item is LiveOutput => item.kind === "tool" && item.callId === row.callId);
}
