/** Reads all that a server shows of its data, as plain JSON, so that two servers can be compared. */

import { createHash } from "node:crypto";
import { fromJsonl } from "./session-files.ts";

const CHAT_LAYERS = ["messages", "replies", "memory", "rules", "audit"];

export async function readLists(client, queries) {
  const search = {};
  for (const query of queries) search[query] = (await client.search(query)).hits;
  return {
    sessions: (await client.list()).sessions,
    archived: (await client.list({ archived: true })).sessions,
    links: await client.links(),
    search,
  };
}

export async function readSession(client, id) {
  const session = await client.attach(id);
  // A revision rises whenever a server takes the session up, so it differs from one start to the next.
  const { revision: _, ...snapshot } = session.snapshot;
  const tree = await readTree(session);
  const items = await readItems(session, tree);
  const file = await (await client.export(id)).text();
  return {
    snapshot,
    tree,
    items,
    values: await readValues(session, items),
    queued: await Promise.all(snapshot.queue.map((entry) => readQueued(session, entry))),
    exported: fromJsonl(file),
  };
}

export async function readChat(client, id) {
  const session = await client.attach(id);
  const layers = {};
  for (const layer of CHAT_LAYERS) layers[layer] = (await session.readChat(layer)).records;
  // Each start of a server is one more attempt at a reply that is pending.
  layers.replies = layers.replies.map(({ attempts, ...reply }) =>
    reply.status === "pending" ? reply : { ...reply, attempts },
  );
  return layers;
}

async function readTree(session) {
  let page = await session.tree();
  const nodes = [...page.nodes];
  while (page.next !== null) {
    page = await session.tree({ cursor: page.next });
    nodes.push(...page.nodes);
  }
  return nodes;
}

/** The items of all branches, in the order of the tree. */
async function readItems(session, tree) {
  const items = new Map();
  for (const { id } of tree.toReversed()) {
    if (items.has(id)) continue;
    for (const item of await session.history(id)) items.set(item.id, item);
  }
  return tree.map(({ id }) => items.get(id));
}

async function readValues(session, items) {
  const references = items.flatMap(({ content }) => content.flatMap((block) => block.full ?? block.data ?? []));
  const digests = {};
  for (const reference of references) digests[reference.id] = digest(await session.fetch(reference));
  return digests;
}

async function readQueued(session, { id }) {
  const { text, images } = await session.readQueued(id);
  return { text, images: images.map(({ mimeType, data }) => ({ mimeType, data: digest(data) })) };
}

function digest(bytes) {
  return createHash("sha256").update(bytes).digest("hex");
}
