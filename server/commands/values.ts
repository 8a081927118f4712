/** Reads a large value, chunk by chunk, on a caller's behalf. */

import { LIMITS } from "../../protocol/limits.ts";
import { joinBytes } from "../../protocol/text.ts";
import { nextTurn } from "../common/clock.ts";
import type { Caller } from "./caller.ts";
import { call } from "./dispatch.ts";

export async function* chunksOf(caller: Caller, session: string, value: string): AsyncGenerator<Uint8Array, void> {
  for (let offset = 0; ; offset += LIMITS.chunkBytes) {
    const { data } = await call(caller, "fetch", { session, value, offset });
    yield data;
    if (data.length < LIMITS.chunkBytes) return;
    await nextTurn();
  }
}

export async function readValue(caller: Caller, session: string, value: string): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of chunksOf(caller, session, value)) chunks.push(chunk);
  return joinBytes(chunks);
}
