/** Moving the focus through a review, whose files and lines are too many for each to be a tab stop. */

import { type KeyboardEvent, type RefObject, useLayoutEffect } from "react";

/** Moves the focus among the elements that match `item` in the nearest `group`, on an arrow key, Home or End. */
export function moveFocus(event: KeyboardEvent<HTMLElement>, group: string, item: string): void {
  const items = [...(event.currentTarget.closest(group)?.querySelectorAll<HTMLElement>(item) ?? [])];
  const index = items.indexOf(event.currentTarget);
  const targets: Record<string, number> = { ArrowUp: index - 1, ArrowDown: index + 1, Home: 0, End: items.length - 1 };
  const target = items[targets[event.key] ?? -1];
  if (!target) return;
  event.preventDefault();
  target.focus();
}

/** When a file's section goes while it has the focus, the focus goes to the heading of a file beside it. */
export function useFocusHandover(section: RefObject<HTMLElement | null>): void {
  useLayoutEffect(() => {
    const element = section.current;
    return () => {
      if (!element?.contains(document.activeElement)) return;
      const review = element.closest("dialog");
      const beside = [element.nextElementSibling, element.previousElementSibling];
      // Those may be going in the same update.
      queueMicrotask(() => {
        const heading = beside.find((file) => file?.isConnected)?.querySelector("button");
        const target = heading ?? review?.querySelector<HTMLElement>(".review-scroller, .notice");
        target?.focus({ preventScroll: true });
      });
    };
  }, [section]);
}
