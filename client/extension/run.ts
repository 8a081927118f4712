/** Gives a name to whatever pi is busy with, so that viewers can see it as a run, and stop it. */

import { PierError } from "../../protocol/errors.ts";
import { newKey } from "../requests.ts";
import { appendNotice, type Pi } from "./pi.ts";

export class Run {
  compacting = false;
  private current: { id: string; ended: PromiseWithResolvers<void>; isStopped: boolean } | undefined;
  /** pi counts as idle for a moment after it has been asked to compact. */
  private isCompactionDue = false;

  constructor(
    private readonly pi: Pi,
    private readonly changed: () => void,
  ) {}

  get id(): string | null {
    return this.current?.id ?? null;
  }

  /** Compares the run with what pi is doing. Returns whether that has changed anything. */
  refresh(): boolean {
    const isBusy = this.isCompactionDue || !this.pi.context.isIdle();
    if (isBusy === (this.current !== undefined)) return false;
    if (isBusy) this.begin(newKey());
    else this.end();
    return true;
  }

  end(): void {
    this.current?.ended.resolve();
    this.current = undefined;
    this.compacting = false;
  }

  /** Resolves when the run has ended, with whether it was this call that stopped it. */
  async abort(id: string): Promise<boolean> {
    const { current } = this;
    if (current?.id !== id) return false;
    const isFirst = !current.isStopped;
    current.isStopped = true;
    if (isFirst) this.pi.context.abort();
    await current.ended.promise;
    return isFirst;
  }

  compact(id: string, customInstructions: string | undefined): void {
    this.refresh();
    if (this.current) throw new PierError("busy", "The agent is running. Wait for it, or stop it first.");
    this.begin(id);
    this.isCompactionDue = this.compacting = true;
    const finish = (): void => {
      this.isCompactionDue = false;
      this.changed();
    };
    const onError = ({ message }: Error): void => {
      if (this.current) appendNotice(this.pi, { type: "notice", code: "compaction_failed", text: message });
      finish();
    };
    this.pi.context.compact({ customInstructions, onComplete: finish, onError });
  }

  private begin(id: string): void {
    this.current = { id, ended: Promise.withResolvers(), isStopped: false };
  }
}
