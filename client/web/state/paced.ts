import { useEffect, useRef, useState } from "react";

/** Holding back for less than a frame or two gains nothing. */
const NEGLIGIBLE_MS = 30;

/** Follows `value`, but changes no more often than once in `waitMs`. */
export function usePaced<Value>(value: Value, waitMs: number): Value {
  const shown = useRef({ value, at: 0 });
  const [, redraw] = useState({});
  const remaining = shown.current.at + waitMs - performance.now();
  if (value !== shown.current.value && (waitMs < NEGLIGIBLE_MS || remaining <= 0)) {
    shown.current = { value, at: performance.now() };
  }

  const behind = value !== shown.current.value;
  useEffect(() => {
    if (!behind) return;
    const timer = setTimeout(() => redraw({}), remaining);
    return () => clearTimeout(timer);
  });
  return shown.current.value;
}
