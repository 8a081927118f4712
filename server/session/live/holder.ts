/** The terminal that holds a session, as far as the server has heard from it. None of this is stored. */

import pLimit from "p-limit";
import { PierError } from "../../../protocol/errors.ts";
import type { HolderProgress, HolderRequest, HolderResult, HolderStatus } from "../../../protocol/holding.ts";
import type { Item } from "../../../protocol/items.ts";
import { LIMITS, TIMING } from "../../../protocol/limits.ts";
import { firstBytes } from "../../../protocol/text.ts";
import { type Cancel, type Clock, settlesWithin } from "../../common/clock.ts";
import type { LiveState } from "./live-state.ts";

/** How long a command waits for the terminal to carry it out. */
const REQUEST_MS = 10_000;

const COMPACTING = { phase: "compacting" } as const;

interface Pending extends PromiseWithResolvers<HolderResult> {
  request: HolderRequest;
}

export class Holder {
  /** Undefined while the terminal is out of reach. */
  status: HolderStatus | undefined;
  /** The number of the last report that took effect. */
  lastReport = 0;
  /** The queue was paused only so that a terminal could take the session between two runs. */
  pausedQueue = false;
  /** Runs one report at a time, since a report that is sent again can arrive while the first is being stored. */
  readonly inOrder = pLimit(1);
  private heardAt: number;
  private cancelSilence: Cancel | undefined;
  private news = Promise.withResolvers<void>();
  private readonly pending = new Map<string, Pending>();
  /** Aborting one withdraws that dialog. */
  private readonly dialogs = new Map<string, AbortController>();

  /** @param changed Called for a change that only a snapshot can show. */
  constructor(
    private readonly clock: Clock,
    private readonly live: LiveState,
    private readonly changed: () => void,
  ) {
    // A terminal gets time to find a server that has just started.
    this.heardAt = clock.now();
    this.wake();
  }

  get run(): string | null {
    return this.status?.run ?? null;
  }

  get isSilent(): boolean {
    return this.clock.now() - this.heardAt >= TIMING.holderSilenceMs;
  }

  get requests(): HolderRequest[] {
    return [...this.pending.values()].map(({ request }) => request);
  }

  /** Of a terminal that is out of reach, only the session's last turn can tell. */
  mayBeRunning(lastTurn: Item | undefined): boolean {
    if (this.status) return this.run !== null;
    return lastTurn !== undefined && (lastTurn.kind !== "assistant" || lastTurn.stopReason === "toolUse");
  }

  heard(): void {
    this.heardAt = this.clock.now();
    this.cancelSilence?.();
    this.cancelSilence = this.clock.after(TIMING.holderSilenceMs, () => this.forget());
  }

  /** Makes the terminal's poll answer. */
  wake(): void {
    this.news.resolve();
  }

  /** Resolves at once if `wake` has been called since the last poll ended. */
  async nextNews(): Promise<void> {
    const { news } = this;
    await settlesWithin(this.clock, TIMING.holdPollMs, news.promise);
    if (this.news === news) this.news = Promise.withResolvers();
  }

  /** Resolves when the terminal has carried the request out, and its effect is stored. */
  async ask(request: HolderRequest): Promise<HolderResult> {
    if (this.isSilent) {
      const advice = "Try again when it is back, or take the session over.";
      throw new PierError("held", `The terminal that holds the session is out of reach. ${advice}`);
    }
    const pending = this.pending.get(request.id) ?? { request, ...Promise.withResolvers<HolderResult>() };
    this.pending.set(request.id, pending);
    this.wake();
    const answered = await settlesWithin(this.clock, REQUEST_MS, pending.promise);
    this.pending.delete(request.id);
    if (!answered)
      throw new PierError("held", "The terminal that holds the session has not answered. It may still act.");
    const result = await pending.promise;
    if (result.error) throw new PierError(result.error.code, result.error.message);
    return result;
  }

  settle(results: HolderResult[]): void {
    for (const result of results) this.pending.get(result.id)?.resolve(result);
  }

  showStatus(status: HolderStatus): void {
    const before = this.run;
    this.status = status;
    if (before !== null && status.run === null) this.live.endRun();
    if (status.run !== null && status.run !== before) this.live.startRun(0);
    this.live.showActivity(status.compacting ? COMPACTING : null);
    this.showDialogs(status.dialogs);
    this.changed();
  }

  /** @param whole The items build on nothing that was shown before. */
  showProgress(progress: HolderProgress[], whole: boolean): void {
    const { items } = this.live;
    const kept = new Set(whole ? [] : progress.map(({ id }) => id));
    for (const { id } of items.all) if (!kept.has(id)) items.remove(id);
    const shown = new Set(items.all.map(({ id }) => id));

    for (const item of progress) {
      const { id } = item;
      if (item.kind === "assistant") {
        if (!shown.has(id)) items.show({ type: "replyStarted", id });
        for (const added of item.added) items.show({ type: "replyGrew", id, ...added });
        continue;
      }
      const [callId, name] = [firstBytes(item.callId, LIMITS.previewBytes), firstBytes(item.name, LIMITS.previewBytes)];
      if (!shown.has(id)) items.show({ type: "toolStarted", id, callId, name });
      if (item.output) items.show({ type: "toolOutput", id, ...item.output });
    }
  }

  /** Called when the hold has ended, or this process no longer has the session. */
  end(reason: PierError): void {
    for (const { reject } of this.pending.values()) reject(reason);
    this.lastReport = 0;
    this.forget();
  }

  /** What was live may be long over by now, so it leaves the screen. */
  private forget(): void {
    this.cancelSilence?.();
    this.wake();
    if (!this.status) return;
    this.status = undefined;
    this.showDialogs([]);
    this.live.endRun();
  }

  /** The terminal decides which answer is first, so the server only shows its dialogs. */
  private showDialogs(open: HolderStatus["dialogs"]): void {
    for (const [id, withdraw] of this.dialogs) {
      if (open.some((dialog) => dialog.id === id)) continue;
      withdraw.abort();
      this.dialogs.delete(id);
    }
    for (const { id, question } of open.filter((dialog) => !this.dialogs.has(dialog.id))) {
      const withdraw = new AbortController();
      this.dialogs.set(id, withdraw);
      this.live.dialogs.reopen();
      const options = question.options?.slice(0, LIMITS.dialogOptions);
      void this.live.dialogs.ask({ ...question, options }, withdraw.signal, id);
    }
  }
}
