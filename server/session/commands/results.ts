/** Reads the result of a prompt, and waits for it. */

import { whyStillQueued } from "../../../protocol/outcome.ts";
import { isCorrectionOf } from "../../../protocol/result.ts";
import { nextTurn } from "../../common/clock.ts";
import { NO_USAGE } from "../../common/entries.ts";
import { outcomeOfPause, type PromptWork, resultsOf } from "../../common/results.ts";
import type { StoredView } from "../deps.ts";
import { resultFromTranscript } from "../results/from-transcript.ts";
import { readRecord } from "../results/records.ts";
import { type ResultReport, usageBetween } from "../results/report.ts";
import type { Admission } from "./admission.ts";
import type { Parts } from "./parts.ts";

export interface ResultQuery {
  /** By default, the prompt that was sent last. */
  prompt?: string | undefined;
  /** How long to wait while the status is "running". */
  waitMs: number;
}

/** Runs a search of the transcript, which may be long, when its turn has come. */
export type SearchTurn = (search: () => Promise<ResultReport>) => Promise<ResultReport>;

export async function awaitResult(
  parts: Parts,
  admission: Admission,
  { prompt, waitMs }: ResultQuery,
  inTurn: SearchTurn,
): Promise<ResultReport> {
  const { deps, stored, live, runner, waiters } = parts;
  const deadline = deps.clock.now() + waitMs;
  // Once known, the last prompt stays the subject even if a newer one is sent.
  let named = prompt;
  while (true) {
    const seen = progressOf(parts);
    const report = await resultOf(parts, named, inTurn);
    named = report.prompt;
    const awaitsRecovery = report.status === "running" && runner.state === "interrupted";
    if (awaitsRecovery || (report.status === "failed" && stored.state.paused === "interrupted")) {
      // An interrupted run has not failed if it is about to be resumed automatically. After one turn of the event loop,
      // that command is ahead of this one. Being admitted also recovers the run.
      await nextTurn();
      await admission.run(async () => {});
    }
    // The session has moved on while the report was being made.
    if (progressOf(parts) !== seen && (awaitsRecovery || report.status === "failed")) continue;
    if (report.status === "running" && live.dialogs.waiting) return { ...report, status: "waiting" };
    if (report.status !== "running" || deps.clock.now() >= deadline) return report;
    await waiters.until(() => progressOf(parts) !== seen, deadline - deps.clock.now());
  }
}

/** Changes whenever the status of any prompt may have changed, and seldom otherwise. */
function progressOf({ stored, live, runner, holder }: Parts): string {
  const { run, paused, results } = stored.state;
  const work = results?.work;
  const inTerminal = holder.status ? holder.run : stored.state.hold?.id;
  return [run?.id, inTerminal, paused, runner.state, live.dialogs.waiting, stored.queue.length, work?.prompt].join();
}

/** The status is never "waiting", since dialogs are not stored. */
export async function resultOf(
  { id: session, deps: { store }, stored, holder }: Parts,
  named: string | undefined,
  inTurn: SearchTurn = (search) => search(),
): Promise<ResultReport> {
  // These are replaced at each commit, so copies taken together stay consistent across the reads below.
  const { state, queue, recent } = stored;
  const view: StoredView = { session: stored.session, state, queue };
  const inTerminal = state.hold !== undefined && holder.mayBeRunning(recent.lastTurn());
  const prompt = named ?? resultsOf(state)?.lastPrompt ?? queue.at(-1)?.id;
  if (prompt === undefined) return inTurn(() => resultFromTranscript(store, view, undefined, inTerminal));

  const work = await workOn(prompt);
  const usage = work ? usageBetween(work.usageBefore, work.usageAfter ?? state.usage) : NO_USAGE;
  const running: ResultReport = { prompt, usage, status: "running", reply: null, output: null, error: null };
  const pause = state.run || holder.run ? null : state.paused;
  if (queue.some(({ id }) => id === prompt)) {
    if (!pause) return running;
    return { ...running, status: outcomeOfPause(pause), error: whyStillQueued(recent.after(null), pause) };
  }
  if (!work) return inTurn(() => resultFromTranscript(store, view, prompt, inTerminal));
  const retryIsDue = !pause && queue.some(({ id }) => isCorrectionOf(work.prompt, id));
  if (!work.usageAfter || !work.ending || retryIsDue) return running;

  const { outcome: status, error } = work.ending;
  const hasOutput = status === "done" && state.outputCheck?.prompt === work.prompt;
  const output = hasOutput ? await readRecord(store, session, "output", work.prompt) : undefined;
  return { prompt, usage, status, reply: work.reply ?? null, output: output ?? null, error };

  async function workOn(id: string): Promise<PromptWork | undefined> {
    const newest = resultsOf(state)?.work;
    if (newest?.prompt === id) return newest;
    const record = await readRecord(store, session, "result", id);
    if (!record || !("joins" in record)) return record;
    const joined = await workOn(record.joins);
    return joined && { ...joined, usageBefore: record.usageBefore };
  }
}
