/** The work that the store does in the background: converting what the first release stored, and indexing. */

import type { Kysely } from "kysely";
import { messageOf } from "../../protocol/errors.ts";
import { nextTurn } from "../common/clock.ts";
import { Background } from "./background.ts";
import { Conversion } from "./conversion.ts";
import type { TextIndex } from "./dialect.ts";
import { indexSome, nextToIndex } from "./indexer.ts";
import type { Place } from "./store.ts";
import type { Tables } from "./tables.ts";

export type Warn = (fields: object, message: string) => void;

interface Disk {
  /** Work that can wait must leave the last of the space to deletions. */
  checkWritable(): Promise<void>;
  /** Gives back the space that the conversion has freed. */
  shrink(): Promise<void>;
}

/** A long write waits for this many steps of indexing, so that a session of the usual size can be found at once. */
const STEPS_AWAITED = 10;

const REPORT_EVERY_MS = 5000;

const EVERYWHERE: Place = { session: undefined };

export class Upkeep {
  readonly conversion: Conversion;
  private readonly converting: Background;
  private readonly indexing: Background;
  private reportedAt = Number.NEGATIVE_INFINITY;
  /** The sessions that could not be indexed. They are skipped until the others are done and indexing is next asked for. */
  private failed: string[] = [];

  constructor(
    private readonly db: Kysely<Tables>,
    private readonly index: TextIndex,
    private readonly warn: Warn,
    private readonly disk: Disk,
  ) {
    const failedTo = (work: string) => (error: unknown) => warn({}, `could not yet ${work}: ${messageOf(error)}`);
    this.conversion = new Conversion(db, (done, total) => this.report(done, total));
    this.converting = new Background(() => this.convertNext(), failedTo("convert the stored sessions"));
    this.indexing = new Background(() => this.indexNext(), failedTo("bring the search index up to date"));
  }

  /** Takes up whatever an earlier process left undone. */
  async start(): Promise<void> {
    if (await this.conversion.start()) this.converting.wake();
    await this.isIndexing(EVERYWHERE);
  }

  /** Never rejects, since the write that it follows has taken effect. */
  async afterLongWrite(session: string): Promise<void> {
    try {
      for (let step = 0; step < STEPS_AWAITED; step++) {
        if (!(await this.indexSome(session))) return;
        await nextTurn();
      }
    } catch {
      // The background tries again, and reports a failure that lasts.
    }
    this.indexing.wake();
  }

  async isIndexing(place: Place): Promise<boolean> {
    const isBehind = (await nextToIndex(this.db, place)) !== undefined;
    // The node that was indexing may have died.
    if (isBehind) this.indexing.wake();
    return isBehind;
  }

  /** Called throughout a long read that somebody waits for. Each step that ran meanwhile would delay it. */
  giveWay(): void {
    this.converting.giveWay();
    this.indexing.giveWay();
  }

  async close(): Promise<void> {
    await Promise.all([this.converting.close(), this.indexing.close()]);
  }

  private async convertNext(): Promise<boolean> {
    await this.disk.checkWritable();
    const hasMore = await this.conversion.step();
    if (!hasMore) await this.disk.shrink();
    return hasMore;
  }

  private async indexNext(): Promise<boolean> {
    await this.disk.checkWritable();
    const session = await nextToIndex(this.db, EVERYWHERE, this.failed);
    if (session === undefined) {
      this.failed = [];
      return false;
    }
    await this.indexSome(session).catch((cause: unknown) => {
      this.failed.push(session);
      throw new Error(`session ${session}: ${messageOf(cause)}`, { cause });
    });
    return true;
  }

  private indexSome(session: string): Promise<boolean> {
    return this.db.transaction().execute((transaction) => indexSome(transaction, this.index, session));
  }

  private report(done: number, total: number): void {
    if (done < total && performance.now() - this.reportedAt < REPORT_EVERY_MS) return;
    this.reportedAt = performance.now();
    const advice = "All can be used meanwhile, and it is safe to stop the server.";
    const underWay = `sessions left to convert to this release's format: ${total - done}. ${advice}`;
    this.warn({}, done < total ? underWay : "all sessions have been converted to this release's format.");
  }
}
