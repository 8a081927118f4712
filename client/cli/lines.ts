import { on } from "node:events";
import type { Readable } from "node:stream";
import { LineSplitter } from "../../local/lines.ts";

/** Reads a stream line by line. Unlike the stream's own iterator, this gives all that came before an error. */
export async function* linesOf(stream: Readable): AsyncGenerator<string, void> {
  const lines = new LineSplitter();
  const events = on(stream, "data", { close: ["end"], highWaterMark: 64 });
  for await (const [chunk] of events as AsyncIterable<[Buffer]>) {
    for (const line of lines.push(chunk)) yield line.toString().replace(/\r$/, "");
  }
  const last = lines.take();
  if (last.length > 0 && stream.readableEnded) yield last.toString();
}
