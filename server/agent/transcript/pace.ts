/** Lets other sessions go on streaming during a long piece of work, and ends the work before it fills the heap. */

import { ensureRoom } from "../../common/heap.ts";
import { TimeSlice } from "../../common/time-slice.ts";

const SLICE_MS = 10;

/** The heap that one visit is assumed to allocate. A visit that may need much more calls `ensureRoom` itself. */
const VISIT_BYTES = 1024;

/** Calls `visit` for each element, and lets other work run whenever it has blocked the thread for `SLICE_MS`. */
export async function paced<Element>(
  elements: Iterable<Element> | AsyncIterable<Element>,
  visit: (element: Element) => void,
): Promise<void> {
  const slice = new TimeSlice(SLICE_MS);
  const visitAndCheck = (element: Element): boolean => {
    ensureRoom(VISIT_BYTES);
    visit(element);
    return slice.isOver;
  };
  // `for await` would cost a promise for each element of an array, which is more than most visits cost.
  if (Symbol.iterator in elements) {
    for (const element of elements) if (visitAndCheck(element)) await slice.pause();
  } else {
    for await (const element of elements) if (visitAndCheck(element)) await slice.pause();
  }
}
