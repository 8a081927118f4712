/** Writes a prompt's result as JSON, a piece at a time, since a reply can be of any length. */

import { decodeCbor } from "../../../protocol/cbor-decode.ts";
import { PierError } from "../../../protocol/errors.ts";
import type { Block } from "../../../protocol/items.ts";
import type { Caller } from "../../commands/caller.ts";
import { call } from "../../commands/dispatch.ts";
import { chunksOf, readValue } from "../../commands/values.ts";
import { nextTurn } from "../../common/clock.ts";
import type { ResultReport } from "../../session/index.ts";

/** A reply's list of blocks is decoded in one go. This is room for thousands, where a model writes a few. */
const BLOCK_LIST_BYTES = 512 * 1024;

type TextBlock = Extract<Block, { type: "text" }>;

/** Rejects before anything is written if the reply cannot be read. */
export async function resultJson(
  caller: Caller,
  session: string,
  { reply, output, ...fields }: ResultReport,
): Promise<AsyncIterable<string>> {
  const blocks = reply === null ? undefined : await textBlocksOf(caller, session, reply);
  async function* pieces(): AsyncGenerator<string> {
    // The output is passed on as the model wrote it, since parsing it would round large numbers.
    yield `${JSON.stringify(fields).slice(0, -1)},"output":${output ?? "null"},"text":${blocks ? '"' : "null}"}`;
    if (!blocks) return;
    for await (const text of textOf(caller, session, blocks)) yield JSON.stringify(text).slice(1, -1);
    yield '"}';
  }
  return pieces();
}

async function textBlocksOf(caller: Caller, session: string, reply: string): Promise<TextBlock[]> {
  const { items } = await call(caller, "history", { session, from: reply });
  const { content = [], more = undefined } = items.at(-1) ?? {};
  if (more && more.bytes > BLOCK_LIST_BYTES) {
    throw new PierError("too_large", "The reply has too many parts. Read it from the session's history.");
  }
  const rest = more ? (decodeCbor(await readValue(caller, session, more.id)) as Block[]) : [];
  return [...content, ...rest].filter((block) => block.type === "text");
}

async function* textOf(caller: Caller, session: string, blocks: TextBlock[]): AsyncGenerator<string> {
  for (const [index, { text, full }] of blocks.entries()) {
    if (index > 0) {
      yield "\n";
      await nextTurn();
    }
    if (full) yield* decode(chunksOf(caller, session, full.id));
    else yield text;
  }
}

async function* decode(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  for await (const chunk of chunks) yield decoder.decode(chunk, { stream: true });
}
