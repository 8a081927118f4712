/** Reads of a session that need only the store. */

import type { Params, Result } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import type { TreeNode } from "../../../protocol/finding.ts";
import type { Item, Reference } from "../../../protocol/items.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { joinBytes } from "../../../protocol/text.ts";
import { noSuchSession } from "../../common/errors.ts";
import type { StoredSession } from "../../common/state.ts";
import type { Store } from "../../store/store.ts";

const NO_SUCH_ITEM = "That item is not in this session.";

export async function findSession(store: Pick<Store, "read">, id: string): Promise<StoredSession> {
  const stored = await store.read(id);
  if (!stored) throw noSuchSession(id);
  return stored;
}

export async function findItem(store: Store, session: string, id: string): Promise<Item> {
  return (await store.item(session, id)) ?? missing(store, session, NO_SUCH_ITEM);
}

export async function history(store: Store, { session, from, newer }: Params<"history">): Promise<Item[]> {
  const items = await (newer ? store.pageAfter(session, from) : store.page(session, from));
  return items.length > 0 ? items : missing(store, session, NO_SUCH_ITEM);
}

export async function chunk(store: Store, { session, value, offset = 0 }: Params<"fetch">): Promise<Uint8Array> {
  const data = await store.chunk(session, value, offset);
  return data ?? missing(store, session, "This session has no such value, or the offset is past its end.");
}

export async function wholeValue(store: Store, session: string, { id: value, bytes }: Reference): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  for (let offset = 0; offset < bytes; offset += LIMITS.chunkBytes)
    chunks.push(await chunk(store, { session, value, offset }));
  return joinBytes(chunks);
}

export async function tree(store: Store, { session, cursor }: Params<"tree">): Promise<Result<"tree">> {
  if (cursor === undefined) await findSession(store, session);
  else await findItem(store, session, cursor);
  const nodes = await store.tree(session, cursor);
  return { nodes, next: nodes[LIMITS.treeNodes - 1]?.id ?? null };
}

/** Returns a group of siblings for each of `items` that has any. */
export async function siblings(store: Store, { session, items }: Params<"siblings">): Promise<TreeNode[][]> {
  await findSession(store, session);
  const groups = await Promise.all(items.map((item) => store.siblings(session, item)));
  return groups.filter((group) => group.length > 1);
}

async function missing(store: Store, session: string, message: string): Promise<never> {
  await findSession(store, session);
  throw new PierError("not_found", message);
}
