/** Keeps to the end of the transcript while the reader is there, and leaves them alone when they are not. */

import { type RefObject, useLayoutEffect, useState } from "react";
import type { Memory } from "./memory.ts";

const END_SLACK_PX = 8;

/** Returns whether it is following, and a function that goes to the end. */
export function useFollowing(
  ref: RefObject<HTMLElement | null>,
  memory: Memory,
  enabled: boolean,
): [boolean, () => void] {
  const [following, setFollowing] = useState(memory.following);
  const toEnd = (): void => {
    memory.following = true;
    setFollowing(true);
    ref.current?.scrollTo({ top: ref.current.scrollHeight });
  };

  useLayoutEffect(() => {
    const scroller = ref.current;
    if (!scroller || !enabled) return;
    const atEnd = (): boolean => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight <= END_SLACK_PX;
    const become = (now: boolean): void => {
      memory.following = now;
      setFollowing(now);
      if (!now) noteVisit(scroller, memory);
    };

    // Only a move upwards ends the following. Growth, too, leaves the end behind for a moment.
    let last = { top: scroller.scrollTop, height: scroller.scrollHeight };
    const scrolled = (): void => {
      const shrunk = Math.max(0, last.height - scroller.scrollHeight);
      const movedUp = scroller.scrollTop < last.top - shrunk - 1;
      last = { top: scroller.scrollTop, height: scroller.scrollHeight };
      become(atEnd() || (memory.following && !movedUp));
    };
    const resized = new ResizeObserver(() => {
      scrolled();
      if (memory.following) scroller.scrollTop = scroller.scrollHeight;
      last.top = scroller.scrollTop;
    });
    // What the reader opens stays where it is, and does not slide up to keep the end in view.
    const stopListening = memory.choices.subscribe(() => become(false));

    scroller.addEventListener("scroll", scrolled);
    for (const element of [scroller, ...scroller.children]) resized.observe(element);
    return () => {
      scroller.removeEventListener("scroll", scrolled);
      resized.disconnect();
      stopListening();
    };
  }, [ref, memory, enabled]);

  return [following, toEnd];
}

function noteVisit(scroller: HTMLElement, memory: Memory): void {
  for (const { dataset } of scroller.querySelectorAll<HTMLElement>("[data-row], [data-open-card]")) {
    if (dataset.row) memory.visited.add(dataset.row);
    if (dataset.openCard) memory.leftOpen.add(dataset.openCard);
  }
}
