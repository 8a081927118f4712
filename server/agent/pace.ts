/** Lets other sessions go on streaming during a long piece of work. */

import { setImmediate as nextTurnOfTheLoop } from "node:timers/promises";

const SLICE_MS = 10;

/** Calls `visit` for each element, and gives way whenever it has held the thread for a while. */
export async function paced<Element>(
  elements: Iterable<Element> | AsyncIterable<Element>,
  visit: (element: Element) => void,
): Promise<void> {
  let sliceStart = performance.now();
  for await (const element of elements) {
    visit(element);
    if (performance.now() - sliceStart < SLICE_MS) continue;
    await nextTurnOfTheLoop();
    sliceStart = performance.now();
  }
}
