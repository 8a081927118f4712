/** Limits how often the page redraws something that changes quickly. */

import { useEffect, useLayoutEffect, useRef, useState } from "react";
import { Coalescer, STANDARD_TIMERS } from "../../../local/coalescer.ts";

/** Delaying a value by less than a frame or two gains nothing. */
const NEGLIGIBLE_MS = 30;

/** Follows `value`, but changes no more often than once in `waitMs`. */
export function usePaced<Value>(value: Value, waitMs: number): Value {
  const values = useRef({ latest: value, shown: value }).current;
  const [, redraw] = useState({});
  const [updates] = useState(
    () =>
      new Coalescer(STANDARD_TIMERS, () => {
        values.shown = values.latest;
        redraw({});
      }),
  );
  values.latest = value;
  if (waitMs < NEGLIGIBLE_MS) values.shown = value;

  useLayoutEffect(() => {
    if (values.shown !== value) updates.throttle(waitMs);
  });
  useEffect(() => () => updates.cancel(), [updates]);
  return values.shown;
}
