/** The checkpoints of all sessions, and their upkeep. */

import { type Cancel, settlesWithin } from "../../common/clock.ts";
import type { PierEntry } from "../../common/entries.ts";
import type { Place } from "../../workspace/checkpoints/store.ts";
import type { Running } from "../running.ts";
import type { CheckpointDeps } from "./deps.ts";
import { finishInterrupted } from "./journal.ts";
import { changeLog, closeAbandoned, isOpen, type Log, logsIn, readLog } from "./log.ts";
import { finishedNotice } from "./notices.ts";
import { DAY_MS } from "./retention.ts";
import { Stores } from "./stores.ts";
import { Turns } from "./turns.ts";

/** The first tidying waits, so that it does not slow the server's start. */
const FIRST_TIDYING_MS = 60_000;
/** A checkpoint that is cut short does no harm, so a shutdown does not wait long for one. */
const CLOSE_MS = 2000;

type Tell = (session: string, notice: PierEntry) => Promise<void>;

export class Checkpoints {
  readonly stores: Stores;
  readonly turns: Turns;
  private cancelTidying: Cancel | undefined;

  constructor(
    private readonly deps: CheckpointDeps,
    running: Pick<Running, "whenFree">,
    dataDir: string,
  ) {
    this.stores = new Stores(deps, dataDir);
    this.turns = new Turns(deps, this.stores, running);
  }

  /** The session's log, in which only a turn that is really under way is still open. */
  async logOf(place: Place, session: string): Promise<Log> {
    // Waiting for the lock lets a step that is just ending do so.
    const log = await this.stores.locked(place.store, () => readLog(place, session));
    if (!log.steps.some(isOpen) || this.turns.turnOf(session) !== undefined) return log;
    return this.stores.withCheckpoint(place, async ({ checkpoint }) => {
      if (this.turns.turnOf(session) === undefined) {
        await changeLog(place, session, (current) => closeAbandoned(current, checkpoint));
      }
      return readLog(place, session);
    });
  }

  /** Ends the steps that the last process left open, soon, so that few later changes are taken for theirs. */
  async recover(tell: Tell): Promise<void> {
    this.tidyAfter(FIRST_TIDYING_MS);
    for (const store of await this.stores.all()) {
      for (const { root, session, steps } of await logsIn(store)) {
        if (!steps.some(isOpen)) continue;
        await this.recoverSession(tell, this.stores.placeOf(root), session).catch((err: unknown) =>
          this.deps.log.warn({ session, err }, "could not close an interrupted checkpoint"),
        );
      }
    }
  }

  async close(): Promise<void> {
    this.cancelTidying?.();
    await settlesWithin(this.deps.clock, CLOSE_MS, this.stores.close());
  }

  private async recoverSession(tell: Tell, place: Place, session: string): Promise<void> {
    const restored = await this.stores.locked(place.store, () => finishInterrupted(place));
    await this.logOf(place, session);
    if (restored !== undefined) await tell(restored, finishedNotice());
  }

  private tidyAfter(ms: number): void {
    this.cancelTidying = this.deps.clock.after(ms, async () => {
      this.tidyAfter(DAY_MS);
      for (const store of await this.stores.all()) await this.stores.tidy(store);
    });
  }
}
