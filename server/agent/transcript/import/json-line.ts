/** One record of a JSONL file. */

import { isAscii } from "node:buffer";
import { ensureRoom } from "../../../common/heap.ts";
import { parseIfItFits } from "../json-cost.ts";

export interface JsonLine {
  /** Counted from 1. */
  number: number;
  readonly json: string;
  value: unknown;
  /** `value` is only the outline of an entry, and `json` is read from the disk each time. */
  isOutline?: boolean;
  /** The heap that it takes to write the value out again. */
  cost: number;
}

/** Returns undefined for a blank line. Throws `too_large`, or whatever decoding and parsing throw. */
export function readJson(bytes: Uint8Array, decoder: TextDecoder): Omit<JsonLine, "number"> | undefined {
  ensureRoom(bytes.length * (isAscii(bytes) ? 1 : 2));
  const json = decoder.decode(bytes).trim();
  if (json === "") return undefined;
  const { value, cost } = parseIfItFits(json);
  return { json, value, cost: cost?.write ?? json.length };
}
