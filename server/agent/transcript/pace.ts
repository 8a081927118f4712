/** Lets other sessions go on streaming during a long piece of work, and ends the work before it fills the heap. */

import { nextTurn } from "../../common/clock.ts";
import { ensureRoom } from "../../common/heap.ts";

const SLICE_MS = 10;

/** The heap that one visit is assumed to allocate. A visit that may need much more calls `ensureRoom` itself. */
const VISIT_BYTES = 1024;

/** Calls `visit` for each element, and lets other work run whenever it has blocked the thread for `SLICE_MS`. */
export async function paced<Element>(
  elements: Iterable<Element> | AsyncIterable<Element>,
  visit: (element: Element) => void,
): Promise<void> {
  let sliceStart = performance.now();
  for await (const element of elements) {
    ensureRoom(VISIT_BYTES);
    visit(element);
    if (performance.now() - sliceStart < SLICE_MS) continue;
    await nextTurn();
    sliceStart = performance.now();
  }
}
