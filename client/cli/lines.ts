/** Reads a stream line by line. Not with `readline`, which also splits at U+2028. */

import { on } from "node:events";
import type { Readable } from "node:stream";

/** Unlike the stream's own iterator, this gives all that came before an error. */
export async function* linesOf(stream: Readable): AsyncGenerator<string, void> {
  let unfinished = "";
  const events = on(stream.setEncoding("utf8"), "data", { close: ["end"], highWaterMark: 64 });
  for await (const [text] of events as AsyncIterable<[string]>) {
    const pieces = text.split("\n");
    for (const piece of pieces.slice(0, -1)) {
      yield (unfinished + piece).replace(/\r$/, "");
      unfinished = "";
    }
    unfinished += pieces.at(-1);
  }
  if (unfinished && stream.readableEnded) yield unfinished;
}
