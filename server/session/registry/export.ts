/** Exports a session as pi's session file or as pi's HTML page. Neither is ever held whole in the server's memory. */

import pLimit from "p-limit";
import { nextTurn } from "../../common/clock.ts";
import { headerOf, type NewSession } from "../../common/entries.ts";
import type { Store } from "../../store/store.ts";
import type { Deps } from "../deps.ts";
import { findSession } from "../queries/history.ts";

export interface ExportOptions {
  forGuest: boolean;
  /** Aborted when nobody is waiting for the export any more. */
  signal?: AbortSignal;
}

/** HTML exports run one at a time, since each starts a process. */
const renderings = pLimit(1);

/** The first line of the session's file. A fork's header names the source session, which is hidden from guests. */
export function headerFor(session: NewSession, forGuest: boolean): string {
  const header = headerOf(session);
  return forGuest ? JSON.stringify({ ...JSON.parse(header), parentSession: undefined }) : header;
}

/** The session's file, in pieces. It holds what was stored when the first entry was read. */
export async function exportJsonl(store: Store, id: string, forGuest: boolean): Promise<AsyncIterable<string>> {
  return piecesOf(store, await findSession(store, id), forGuest);
}

export function exportHtml(
  { store, transcripts }: Deps,
  id: string,
  { forGuest, signal }: ExportOptions,
): Promise<AsyncIterable<Uint8Array>> {
  return renderings(async () => {
    signal?.throwIfAborted();
    return transcripts.renderHtml(await exportJsonl(store, id, forGuest), signal);
  });
}

async function* piecesOf(store: Store, session: NewSession, forGuest: boolean): AsyncGenerator<string> {
  yield `${headerFor(session, forGuest)}\n`;
  for await (const piece of store.jsonl(session.id)) {
    yield piece;
    await nextTurn();
  }
}
