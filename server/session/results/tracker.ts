/**
 * Keeps the results of prompts up to date, as part of every commit.
 *
 * A result is stored in the same transaction as the items and the run that decide it, and so is the prompt that asks
 * again for an answer that fits a schema. So no crash can leave a result wrong, or lose or repeat a retry.
 */

import type { Item } from "../../../protocol/items.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { correctionId, isCorrectionOf } from "../../../protocol/result.ts";
import { type NewEntry, replyTextIn } from "../../common/entries.ts";
import { checkAnswer } from "../../common/output-schema/check.ts";
import { type Ending, type OutputCheck, type PromptWork, resultsOf } from "../../common/results.ts";
import type { Change, ChatRecord, Run, SessionState } from "../../common/state.ts";
import type { Store } from "../../store/store.ts";
import type { StoredView } from "../deps.ts";
import { DONE, endingWithoutItem, failed, REMOVED, withItem } from "./endings.ts";
import { correction, mismatch } from "./output.ts";
import { type RecordValues, readRecord, toRecord } from "./records.ts";

/** Returns the change, plus what it does to the results. */
export async function withResults(store: Store, before: StoredView, change: Change): Promise<Change> {
  const { entries, enqueue, dequeue, state = {} } = change;
  if (!entries && !enqueue && !dequeue && !("run" in state) && !("head" in state)) return change;
  // Those entries are not on the branch that the session is working on.
  if (state.otherBranch) return change;
  return new Tracker(store, before, change).track();
}

/** Follows one change. */
class Tracker {
  private readonly session: string;
  private readonly after: SessionState;
  private readonly records: ChatRecord[] = [];
  private readonly dequeued: string[];
  private enqueue: Change["enqueue"];
  private lastPrompt: string | undefined;
  private work: PromptWork | undefined;
  private check: OutputCheck | undefined;

  constructor(
    private readonly store: Store,
    private readonly before: StoredView,
    private readonly change: Change,
  ) {
    this.session = before.session.id;
    this.after = { ...before.state, ...change.state };
    this.dequeued = [...(change.dequeue ?? [])];
    this.enqueue = change.enqueue;
    this.lastPrompt = resultsOf(before.state)?.lastPrompt;
    this.work = resultsOf(before.state)?.work;
    this.check = before.state.outputCheck;
  }

  async track(): Promise<Change> {
    const { before, after, change } = this;
    if (change.enqueue) this.promptQueued(change.enqueue.prompt.id, change.enqueue.prompt.outputSchema);
    for (const entry of change.entries ?? []) await this.entryAdded(entry);
    for (const id of change.dequeue ?? []) await this.promptLeftQueue(id);

    const runChanged = after.run?.id !== before.state.run?.id;
    if (runChanged || after.run?.finished) this.endWork();
    if (runChanged && after.run) this.runStarted(after.run);
    return this.extendedChange();
  }

  /** The work that is going on, if any. */
  private get current(): PromptWork | undefined {
    return this.work?.usageAfter ? undefined : this.work;
  }

  /** The id of the correction that waits in the queue, if any. */
  private get queuedCorrection(): string | undefined {
    const id = this.check && correctionId(this.check.prompt, this.check.retries);
    return id !== undefined && this.isQueued(id) ? id : undefined;
  }

  private promptQueued(prompt: string, schema: string | undefined): void {
    this.lastPrompt = prompt;
    if (schema === undefined) return;
    this.check = { prompt, retries: 0 };
    this.put("outputSchema", prompt, schema);
  }

  private async entryAdded(entry: NewEntry): Promise<void> {
    const { item } = entry;
    if (item?.kind === "user") this.promptArrived(item);
    if (!item || !this.current) return;

    const work = withItem(this.current, item);
    const isAnswer = item.kind === "assistant" && item.stopReason === "stop";
    if (isAnswer && this.check?.prompt === work.prompt) work.ending = await this.checkReply(this.check, entry);
    this.work = work;
  }

  private promptArrived({ id, replaces, by }: Item): void {
    if (!this.before.state.run) {
      // An import or a terminal has added prompts that did not run here. Their results are read from the transcript.
      this.replaceWork(undefined);
      this.lastPrompt = undefined;
      return;
    }
    const { current } = this;
    const prompt = replaces ?? id;
    const fromExtension = replaces === undefined && by === undefined;
    if (fromExtension || prompt === current?.prompt) return;

    if (current && (current.turn !== "answered" || this.queuedCorrection || isCorrectionOf(current.prompt, prompt))) {
      this.put("result", prompt, { joins: current.prompt, usageBefore: this.after.usage });
      return;
    }
    this.beginWork(prompt);
    if (!this.before.queue.some((queued) => queued.id === prompt)) this.lastPrompt = prompt;
  }

  /** Gives a result to a prompt that leaves the queue without becoming a message. */
  private async promptLeftQueue(prompt: string): Promise<void> {
    const { before, after, change, check } = this;
    if (change.entries?.some(({ item }) => item?.replaces === prompt) || prompt === this.current?.prompt) return;
    if (check && isCorrectionOf(check.prompt, prompt)) return;

    let ending = REMOVED;
    if (before.queue.some(({ id, started }) => id === prompt && started)) {
      // An extension's command may have got its result while its handler was still running.
      if (await readRecord(this.store, this.session, "result", prompt)) return;
      // Only recovery removes such a prompt and ends the run at once.
      ending = after.run ? DONE : failed("The run was interrupted while an extension was handling the prompt.");
      // A terminal adds a notice unless the prompt was an extension's command.
      const isExplained = change.entries?.some(({ item }) => item?.kind === "notice");
      if (before.state.hold)
        ending = isExplained ? failed("The terminal gave no answer. The transcript says why.") : DONE;
    }
    const work = { prompt, usageBefore: after.usage, usageAfter: after.usage, ending };
    if (prompt === this.work?.prompt) this.work = work;
    else this.put("result", prompt, work);
  }

  private runStarted({ task }: Run): void {
    const { work } = this;
    if (task.type === "prompt") {
      if (work && isCorrectionOf(work.prompt, task.id)) this.work = { ...work, usageAfter: undefined };
      else this.beginWork(task.id);
    } else if (task.type === "continue" && work?.turn) {
      // After a move to another branch, the reply that is retried may belong to an earlier prompt.
      const continues = task.retry ? task.retry === work.reply : work.turn === "asked";
      if (continues) this.work = { ...work, usageAfter: undefined };
    }
  }

  private beginWork(prompt: string): void {
    this.endWork();
    this.replaceWork({ prompt, usageBefore: this.after.usage });
  }

  private replaceWork(next: PromptWork | undefined): void {
    if (this.work && this.work.prompt !== next?.prompt) this.put("result", this.work.prompt, this.work);
    this.work = next;
    // A correction would make no sense once the conversation has gone on to something else.
    this.dropCorrection();
  }

  private endWork(): void {
    const { current: work, after, check } = this;
    if (!work) return;
    let ending = work.ending ?? endingWithoutItem(work, this.isQueued(work.prompt), after.paused);
    if (ending.outcome === "done" && check?.prompt === work.prompt && !(work.reply && check.accepted === work.reply)) {
      ending = failed("The run ended without an answer to check against the schema.");
    }
    this.work = { ...work, ending, usageAfter: after.usage };
  }

  private async checkReply(check: OutputCheck, entry: NewEntry): Promise<Ending> {
    const schema = (await readRecord(this.store, this.session, "outputSchema", check.prompt)) ?? "";
    const verdict = await checkAnswer(schema, replyTextIn(entry));
    if (verdict.type === "unchecked") return failed(`The answer could not be checked: ${verdict.reason}.`);
    if (verdict.type === "fits") {
      this.dropCorrection();
      this.check = { ...check, accepted: entry.id };
      this.put("output", check.prompt, verdict.json);
      return DONE;
    }

    const hasRoom = !this.enqueue && this.before.queue.length < LIMITS.queueLength;
    if (check.retries < LIMITS.outputRetries && hasRoom && !this.queuedCorrection) {
      this.check = { ...check, retries: check.retries + 1 };
      this.enqueue = correction(correctionId(check.prompt, this.check.retries), schema, verdict.reason);
    }
    return failed(mismatch(verdict.reason));
  }

  private dropCorrection(): void {
    const id = this.queuedCorrection;
    if (id !== undefined) this.dequeued.push(id);
  }

  private isQueued(prompt: string): boolean {
    const added = this.enqueue?.queued.id === prompt;
    return (added || this.before.queue.some(({ id }) => id === prompt)) && !this.dequeued.includes(prompt);
  }

  private put<Kind extends keyof RecordValues>(kind: Kind, prompt: string, value: RecordValues[Kind]): void {
    this.records.push(toRecord(this.session, kind, prompt, value));
  }

  private extendedChange(): Change {
    const { change, records, dequeued, enqueue, lastPrompt, work, check } = this;
    const lastIsQueued = lastPrompt !== undefined && this.isQueued(lastPrompt);
    const results = { head: this.after.head, run: this.after.run?.id, lastPrompt, lastIsQueued, work };
    const extended: Change = { ...change, state: { ...change.state, results, ...(check && { outputCheck: check }) } };
    if (enqueue) extended.enqueue = enqueue;
    if (dequeued.length > 0) extended.dequeue = dequeued;
    if (records.length > 0) extended.records = { ...change.records, put: [...(change.records?.put ?? []), ...records] };
    return extended;
  }
}
