/**
 * The database of what the browser keeps for opening offline. Each server has its own, by its path.
 *
 * Each token has one record for the server, under the key `[hash]`, and one for each session, under `[hash, id]`. Only
 * `createKept` makes a server's record. Every other write checks in its own transaction that the record is there, so no
 * tab can bring back what another has erased.
 */

import { createStore, promisifyRequest } from "idb-keyval";
import type { KeptServer, KeptSession } from "../../index.ts";
import { storageKey } from "../util/signal.ts";

/** Raise this if a release cannot show what earlier ones kept. Records in any other format are erased. */
const FORMAT = 1;
const MAX_TOKENS = 10;
const MAX_SESSIONS = 20;
const MAX_AGE_MS = 30 * 24 * 60 * 60 * 1000;

/** Without a service worker the page cannot open offline, so there is no reason to keep anything. */
const CAN_KEEP = "serviceWorker" in navigator;

export interface ServerRecord extends KeptServer {
  format: number;
  hash: string;
  /** The sessions that have a record, the most recently saved first. */
  saved: { id: string; heardAt: number }[];
}

const withStore = createStore(storageKey("kept"), "kept");

export function readServer(token: string): Promise<ServerRecord | undefined> {
  return withRecord(token, "readonly", (_, record) => record);
}

export function readSession(token: string, id: string): Promise<KeptSession | undefined> {
  return withRecord(token, "readonly", (store, { hash }) => promisifyRequest<KeptSession>(store.get([hash, id])));
}

/** Starts keeping things for the token. `isWanted` is asked at the last moment, since any tab can sign out. */
export async function createKept(token: string, server: KeptServer, isWanted: () => boolean): Promise<void> {
  await transact([token], "readwrite", async (store, [hash = ""]) => {
    const before = await findRecord(store, hash);
    if (!isWanted()) return;
    if (!before) store.delete(recordsOf(hash));
    const { list = server.list, saved = [] } = before ?? {};
    store.put({ ...server, list, saved, format: FORMAT, hash } satisfies ServerRecord, [hash]);
  });
}

/** Also erases the sessions that have left the list, since they may have been deleted. It spares the `open` one. */
export async function saveServer(token: string, server: KeptServer, open: string | null): Promise<void> {
  await withRecord(token, "readwrite", (store, record) => {
    if (isOutdated(server.heardAt, record.heardAt)) return;
    const current = new Set([...server.list.map(({ id }) => id), open]);
    // Another tab may have saved a session that is newer than this list.
    const saved = record.saved.filter(({ id, heardAt }) => current.has(id) || isOutdated(server.heardAt, heardAt));
    replaceRecord(store, record, { ...server, saved });
  });
}

export async function saveSession(token: string, session: KeptSession): Promise<void> {
  const { heardAt } = session;
  const id = session.snapshot.session;
  await withRecord(token, "readwrite", (store, record) => {
    if (record.saved.some((known) => known.id === id && isOutdated(heardAt, known.heardAt))) return;
    const others = record.saved.filter((known) => known.id !== id);
    replaceRecord(store, record, { saved: [{ id, heardAt }, ...others].slice(0, MAX_SESSIONS) });
    store.put(session, [record.hash, id]);
  });
}

export async function eraseSession(token: string, id: string): Promise<void> {
  await withRecord(token, "readwrite", (store, record) => {
    replaceRecord(store, record, { saved: record.saved.filter((known) => known.id !== id) });
  });
}

/** Erases what is kept for the token or, without one, for all tokens. */
export async function eraseKept(token?: string): Promise<void> {
  await transact(token === undefined ? [] : [token], "readwrite", (store, [hash]) => {
    if (hash === undefined) store.clear();
    else store.delete(recordsOf(hash));
  });
}

/** Erases what is out of date, over the limit, or kept for a token that the browser no longer has. */
export async function tidyKept(storedTokens: string[]): Promise<void> {
  await transact(storedTokens, "readwrite", async (store, hashes) => {
    const keys = (await promisifyRequest(store.getAllKeys())) as string[][];
    const present = [...new Set(keys.map(([hash = ""]) => hash))];
    const records = await Promise.all(present.map((hash) => findRecord(store, hash)));
    const wanted = records
      .filter((record) => record !== undefined)
      .filter(({ hash }) => hashes.includes(hash))
      .toSorted((one, other) => other.heardAt - one.heardAt)
      .slice(0, MAX_TOKENS);
    for (const hash of present) {
      if (!wanted.some((record) => record.hash === hash)) store.delete(recordsOf(hash));
    }
  });
}

/** Whether another tab has saved something newer. A time in the future only means that the clock was set back. */
function isOutdated(heardAt: number, savedHeardAt: number): boolean {
  return heardAt < savedHeardAt && savedHeardAt <= Date.now();
}

/** Also deletes the record of each session that is no longer in `saved`. */
function replaceRecord(store: IDBObjectStore, before: ServerRecord, changes: Partial<ServerRecord>): void {
  const after = { ...before, ...changes };
  for (const { id } of before.saved) {
    if (!after.saved.some((known) => known.id === id)) store.delete([before.hash, id]);
  }
  store.put(after, [before.hash]);
}

/** Finds nothing if the record must no longer be shown. */
async function findRecord(store: IDBObjectStore, hash: string): Promise<ServerRecord | undefined> {
  const record = await promisifyRequest<ServerRecord | undefined>(store.get([hash]));
  if (record?.format !== FORMAT) return undefined;
  const { access, clockOffset, heardAt } = record;
  const hasExpired = access.expiresAt !== null && access.expiresAt <= Date.now() + clockOffset;
  return hasExpired || Date.now() - heardAt > MAX_AGE_MS ? undefined : record;
}

/** An array sorts after every string, so this range has the server's record and every session's. */
function recordsOf(hash: string): IDBKeyRange {
  return IDBKeyRange.bound([hash], [hash, []]);
}

/** Does the work only if the token has a record. */
function withRecord<Value>(
  token: string,
  mode: IDBTransactionMode,
  work: (store: IDBObjectStore, record: ServerRecord) => Value | Promise<Value>,
): Promise<Value | undefined> {
  return transact([token], mode, async (store, [hash = ""]) => {
    const record = await findRecord(store, hash);
    return record && work(store, record);
  });
}

/** Gives `work` the hashes of the tokens. Resolves with undefined if the storage is full or unavailable. */
async function transact<Value>(
  tokens: string[],
  mode: IDBTransactionMode,
  work: (store: IDBObjectStore, hashes: string[]) => Value | Promise<Value>,
): Promise<Value | undefined> {
  if (!CAN_KEEP) return undefined;
  try {
    const hashes = await Promise.all(tokens.map(hashOf));
    return await withStore(mode, async (store) => {
      const [value] = await Promise.all([work(store, hashes), promisifyRequest(store.transaction)]);
      return value;
    });
  } catch {
    return undefined;
  }
}

/** Hashing takes a turn of the event loop, which a page that is closing may not have. So each token is hashed once. */
const knownHashes = new Map<string, Promise<string>>();

function hashOf(token: string): Promise<string> {
  const hash = knownHashes.get(token) ?? sha256(token);
  knownHashes.set(token, hash);
  return hash;
}

async function sha256(text: string): Promise<string> {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return btoa(String.fromCharCode(...new Uint8Array(digest)));
}
