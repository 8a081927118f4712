/** Decodes what clients send, with limits that keep an oversized request from being costly to refuse. */

import { decodeWithin } from "../../../protocol/cbor-decode.ts";
import { FrameReader } from "../../../protocol/frames.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Principal } from "../../access/principal.ts";
import { BACKSLASH, COMMA, OPEN_BRACE, OPEN_BRACKET, QUOTE } from "../../common/json-characters.ts";

/** No viewer's command takes a string nearly this long, so a string that is cut to this length is still refused. */
const VIEWER_STRING_BYTES = 4096;

/** The reader starts with the size limit for a `hello`. The caller raises the limit after the greeting. */
export function requestReader({ access }: Principal): FrameReader {
  const stringBytes = access.role === "viewer" ? VIEWER_STRING_BYTES : Number.POSITIVE_INFINITY;
  const reader = new FrameReader(LIMITS.helloBytes);
  reader.decode = (bytes) => decodeWithin(bytes, { entries: LIMITS.requestEntries, stringBytes });
  return reader;
}

/** Like `JSON.parse`, but also throws if there are more than `limit` entries. It counts them before it parses. */
export function parseJson(json: string, limit: number = LIMITS.requestEntries): unknown {
  if (hasMoreEntries(json, limit)) throw new RangeError(`it has more than ${limit} array and object entries`);
  return JSON.parse(json);
}

function hasMoreEntries(json: string, limit: number): boolean {
  let entries = 0;
  let inString = false;
  for (let at = 0; at < json.length && entries <= limit; at++) {
    const code = json.charCodeAt(at);
    if (code === BACKSLASH) at++;
    else if (code === QUOTE) inString = !inString;
    else if (!inString && (code === COMMA || code === OPEN_BRACKET || code === OPEN_BRACE)) entries++;
  }
  return entries > limit;
}
