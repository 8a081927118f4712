/** The stores of checkpoints, one for each directory. Sessions in the same directory share one, and take turns at it. */

import { hash } from "node:crypto";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { FILES } from "../../../local/paths.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { shuttingDown } from "../../common/errors.ts";
import { KeyedQueue } from "../../common/keyed-queue.ts";
import type { Place } from "../../workspace/checkpoints/store.ts";
import { type Taken, takeCheckpoint } from "../../workspace/checkpoints/take.ts";
import { Confine } from "../../workspace/confine.ts";
import type { CheckpointDeps } from "./deps.ts";
import { applyRetention } from "./retention.ts";

/** A store is measured again whenever this much may have been added to it. */
const MEASURE_AFTER_BYTES = LIMITS.checkpointStoreBytes / 8;

interface Waiter {
  use(taken: Taken): Promise<unknown>;
  fail(reason: unknown): void;
}

export class Stores {
  /** How many turns are under way in each store. While one is, no file may drop out of the checkpoints. */
  readonly turnsUnderWay = new Map<string, number>();
  private readonly locks = new KeyedQueue();
  /** For each store, those who wait for a checkpoint that has not begun. */
  private readonly waiting = new Map<string, Waiter[]>();
  private readonly addedBytes = new Map<string, number>();
  private readonly folder: string;
  private closed = false;

  constructor(
    private readonly deps: CheckpointDeps,
    private readonly dataDir: string,
  ) {
    this.folder = join(dataDir, FILES.checkpoints);
  }

  /** @param root A real path. */
  placeOf(root: string): Place {
    const store = join(this.folder, hash("sha256", root).slice(0, 32));
    return { root, store, dataDir: new Confine(root, this.dataDir).dataDir };
  }

  async all(): Promise<string[]> {
    const names = await readdir(this.folder).catch(() => []);
    return names.filter((name) => /^[0-9a-f]{32}$/.test(name)).map((name) => join(this.folder, name));
  }

  locked<Value>(store: string, work: () => Promise<Value>): Promise<Value> {
    return this.locks.run(store, () => (this.closed ? Promise.reject(shuttingDown()) : work()));
  }

  /**
   * Runs `use`, while the store is locked, with a checkpoint that began after this call. All who are waiting by then
   * share it, so many sessions in one directory do not each wait for the others' checkpoints.
   */
  withCheckpoint<Value>(place: Place, use: (taken: Taken) => Promise<Value>): Promise<Value> {
    return new Promise((resolve, reject) => {
      const waiter = { use: (taken: Taken) => use(taken).then(resolve, reject), fail: reject };
      const others = this.waiting.get(place.store);
      if (others) others.push(waiter);
      else void this.serve(place, [waiter]);
    });
  }

  /** Never rejects. */
  async tidy(store: string): Promise<void> {
    const { store: database, clock, log } = this.deps;
    const exists = async (session: string): Promise<boolean> => (await database.read(session)) !== undefined;
    this.addedBytes.delete(store);
    await this.locked(store, () => applyRetention(store, { now: clock.now(), exists })).catch((err: unknown) => {
      if (!this.closed) log.warn({ store, err }, "could not drop old checkpoints");
    });
  }

  /** Refuses the work that has not begun, and resolves when the rest has ended. */
  close(): Promise<void> {
    this.closed = true;
    return this.locks.settled();
  }

  private async serve(place: Place, waiters: Waiter[]): Promise<void> {
    const { store } = place;
    this.waiting.set(store, waiters);
    try {
      await this.locked(store, async () => {
        this.waiting.delete(store);
        const taken = await takeCheckpoint(place, { dropIgnored: !this.turnsUnderWay.has(store) });
        this.addedBytes.set(store, (this.addedBytes.get(store) ?? 0) + taken.bytes);
        for (const { use } of waiters) await use(taken);
      });
    } catch (error) {
      if (this.waiting.get(store) === waiters) this.waiting.delete(store);
      for (const { fail } of waiters) fail(error);
    }
    if ((this.addedBytes.get(store) ?? 0) > MEASURE_AFTER_BYTES) await this.tidy(store);
  }
}
