/** Cuts an entry's JSON into parts, so that its images are stored once and a pack stays small. */

import { hash } from "../bytes.ts";
import type { LargeValue } from "../entries.ts";

/** JSON in UTF-8, or a large value that gives the JSON when it is written in `encoding`. */
export type Part = Uint8Array | { value: string; encoding: "utf8" | "base64" };

/** The most of one entry's JSON that its pack holds. Reading any item of a pack decompresses all of the pack. */
const INLINE_BYTES = 128 * 1024;

/** What comes before an image's base64 in pi's JSON. */
const IMAGE_KEY = '"data":"';
/** A shorter string would not repay a row of its own. */
const SHORTEST_IMAGE = 1024;

/** An image's value has the same id as the one that the entry's item refers to, so the two are one row. */
export function toParts(json: string): { parts: Part[]; values: LargeValue[] } {
  const parts: Part[] = [];
  const values: LargeValue[] = [];
  let room = INLINE_BYTES;

  function addValue(data: Uint8Array, encoding: "utf8" | "base64"): void {
    const id = hash(data);
    values.push({ id, data });
    parts.push({ value: id, encoding });
  }

  function addText(text: string): void {
    const data = Buffer.from(text);
    if (data.length > room) {
      addValue(data, "utf8");
    } else {
      parts.push(data);
      room -= data.length;
    }
  }

  let done = 0;
  for (const { start, end, data } of imagesIn(json)) {
    addText(json.slice(done, start));
    addValue(data, "base64");
    done = end;
  }
  addText(json.slice(done));
  return { parts, values };
}

function* imagesIn(json: string): Generator<{ start: number; end: number; data: Uint8Array }> {
  for (let key = json.indexOf(IMAGE_KEY); key !== -1; key = json.indexOf(IMAGE_KEY, key + IMAGE_KEY.length)) {
    const start = key + IMAGE_KEY.length;
    const end = json.indexOf('"', start);
    if (end - start < SHORTEST_IMAGE) continue;
    const base64 = json.slice(start, end);
    const data = Buffer.from(base64, "base64");
    // Node decodes any text, so only encoding it again shows that the entry would come back exactly as it is.
    if (data.toString("base64") === base64) yield { start, end, data };
  }
}
