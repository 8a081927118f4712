/** Scrolls to a search hit or to a remembered place, and works out the reader's current place. */

import type { Virtualizer } from "@tanstack/react-virtual";
import { useCallback, useLayoutEffect, useRef } from "react";
import type { Item } from "../../../index.ts";
import type { Place } from "../../state/places.ts";
import { showsItem } from "../rows/rows.ts";
import type { Row } from "../rows/types.ts";
import type { Step } from "../views/Branches.tsx";
import { drawnIn, rowsIn, type Scrolling, topIn } from "./scrolling.ts";

/**
 * Where a hit's words are placed, as a fraction of the box's height. They may go as low as `most` to keep their card's
 * heading in view.
 */
const HIT_HEIGHT = { usual: 0.45, most: 0.8 };

/** Where the rows open. */
export interface Arrival {
  at: "end" | "hit" | Place;
  /** The item to read around, when the session's view does not have it. */
  excerptAround?: string | undefined;
  /** An item that the view may have once older pages are loaded. */
  needs?: string;
  /** The button of the branch switcher that was pressed. */
  step?: Step;
}

/**
 * Keeps the target row still while pages load and rows are measured, until the reader scrolls. Returns a function to
 * call with the distance from the top of a hit's row down to its words.
 */
export function useArrival(
  { at }: Arrival,
  hitKey: string | undefined,
  rows: Row[],
  list: Virtualizer<HTMLElement, Element>,
  scrolling: Scrolling,
): (depth: number) => void {
  const index = useRef(-1);
  const wordsDepth = useRef(0);
  useLayoutEffect(() => {
    if (at === "end") return;
    scrolling.hold((box) => {
      const wanted = at === "hit" ? topOfHit(box, wordsDepth.current) : at.top;
      const element = box.querySelector(`[data-index="${index.current}"]`);
      if (element) return box.scrollTop + topIn(box, element) - wanted;
      // The row is not drawn yet, so use its estimated position. Its true position is used once the list draws it.
      const estimate = list.measurementsCache[index.current];
      return estimate && estimate.start - wanted;
    });
  }, [at, list, scrolling]);

  useLayoutEffect(() => {
    if (!scrolling.holding) return;
    if (at !== "end") index.current = indexOf(rows, at, hitKey);
    scrolling.correct(false);
  });

  return useCallback(
    (depth) => {
      wordsDepth.current = depth;
      scrolling.correct(false);
    },
    [scrolling],
  );
}

function topOfHit({ clientHeight }: HTMLElement, wordsDepth: number): number {
  const top = clientHeight * HIT_HEIGHT.usual - wordsDepth;
  return wordsDepth < clientHeight * HIT_HEIGHT.most ? Math.max(0, top) : top;
}

function indexOf(rows: Row[], at: "hit" | Place, hitKey: string | undefined): number {
  const key = at === "hit" ? hitKey : at.row;
  const exact = rows.findIndex((row) => row.key === key);
  if (exact !== -1 || at === "hit") return exact;
  return rows.findIndex((row) => showsItem(row, at.item) || itemsOf(row).some(({ id }) => id === at.item));
}

/** The place of the first row in view. Undefined after a long jump, until the rows at the new position are drawn. */
export function placeIn(box: HTMLElement, rows: Row[], excerpt: boolean): Place | undefined {
  const element = rowsIn(box).find((one) => topIn(box, one) + one.offsetHeight > 0);
  if (!element || topIn(box, element) > box.clientHeight) return undefined;
  const index = Number(element.dataset.index);
  // A live row has no item yet, so use the last item before it, which is loaded whenever the live row is shown.
  const holder = rows.findLast((row, at) => at <= index && firstItemOf(row));
  const [item, row] = [holder && firstItemOf(holder), element.dataset.row];
  if (!item || !row) return undefined;
  return { item: item.id, row, top: topIn(box, element), drawn: drawnIn(box), excerpt };
}

function firstItemOf(row: Row): Item | undefined {
  return row.type === "fold" ? row.members[0]?.item : row.item;
}

/** A closed fold stands for its members. */
export function itemsOf(row: Row | undefined): Item[] {
  if (row?.type === "fold") return row.open ? [] : row.members.flatMap(itemsOf);
  return [row?.item, row?.type === "tool" ? row.result : undefined].filter((item) => item !== undefined);
}
