/** The scrolling that xterm.js does not do. `frame` is the element around it, which scrolls if the screen is larger. */

import type { Terminal } from "@xterm/xterm";

/** xterm.js has no handling of touch. */
export function scrollByTouch(xterm: Terminal, frame: HTMLElement, signal: AbortSignal): void {
  let last: Touch | undefined;
  /** The part of the movement that has not yet made a whole row. */
  let rows = 0;
  const start = ({ touches }: TouchEvent): void => {
    last = touches[0];
    rows = 0;
  };
  const move = (event: TouchEvent): void => {
    const [before, now] = [last, event.touches[0]];
    last = now;
    if (!before || !now || event.touches.length > 1) return;
    const down = before.clientY - now.clientY;
    const sideways = Math.abs(before.clientX - now.clientX) > Math.abs(down);
    if (sideways || canScroll(frame, down)) return;
    if (event.cancelable) event.preventDefault();
    rows += down / rowHeight(xterm);
    xterm.scrollLines(Math.trunc(rows));
    rows %= 1;
  };
  frame.addEventListener("touchstart", start, { signal, passive: true });
  frame.addEventListener("touchmove", move, { signal, passive: false });
}

/** For a viewer who has less room than whoever set the terminal's size. */
export function followCursor(xterm: Terminal, frame: HTMLElement, signal: AbortSignal): void {
  let request = 0;
  const reveal = (): void => {
    const { cursorY, viewportY, baseY } = xterm.buffer.active;
    const readingEarlierOutput = viewportY < baseY;
    if (readingEarlierOutput) return;
    const height = rowHeight(xterm);
    const top = cursorY * height;
    const least = Math.ceil(top + height - frame.clientHeight);
    frame.scrollTop = Math.min(Math.max(frame.scrollTop, least), top);
  };
  const revealSoon = (): void => {
    cancelAnimationFrame(request);
    request = requestAnimationFrame(reveal);
  };
  xterm.onCursorMove(revealSoon);
  xterm.onResize(revealSoon);
  signal.addEventListener("abort", () => cancelAnimationFrame(request));
}

function rowHeight({ element, rows }: Terminal): number {
  return (element?.offsetHeight || rows) / rows;
}

function canScroll({ scrollTop, scrollHeight, clientHeight }: HTMLElement, down: number): boolean {
  return down < 0 ? scrollTop >= 1 : scrollHeight - clientHeight - scrollTop >= 1;
}
