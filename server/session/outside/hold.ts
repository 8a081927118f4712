/** Begins and ends a terminal's hold on a session. */

import { notRerunNotice } from "../../../local/pier-entries.ts";
import type { Result } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import type { Actor } from "../../../protocol/people.ts";
import type { PierEntry } from "../../common/entries.ts";
import { held } from "../../common/errors.ts";
import { notInSandbox } from "../../common/sandbox.ts";
import type { Change, SessionState, StoredHold } from "../../common/state.ts";
import type { AdmittedCommand } from "../commands/admission.ts";
import { MAX_UNATTENDED_RESUMES } from "../commands/prompts.ts";
import { mergeChanges } from "../stored-state.ts";
import { outsideEntries } from "./entries.ts";

const ENDED = new PierError("held", "The terminal no longer holds the session. Try again.");

/** Resolves with what has to end first, or with null once the terminal has the session. */
export async function beginHold(admitted: AdmittedCommand, hold: StoredHold): Promise<Result<"hold">["waitsFor"]> {
  const { runner, holder, live } = admitted.parts;
  const { state } = admitted;
  if (state.chat) throw new PierError("invalid_request", "A chat conversation cannot be taken into a terminal.");
  if (state.sandbox) throw notInSandbox("pi's own terminal cannot run it");
  if (state.hold && !holder.isSilent) return "terminal";
  if (runner.run || state.shells.length > 0) {
    await pauseAfterRun(admitted);
    return "run";
  }

  await runner.unloadAgent();
  await runner.recover();
  await admitted.commit(() => {
    const { paused } = admitted.state;
    const staysPaused = admitted.queue.length > 0 && !holder.pausedQueue;
    const rest = { paused: staysPaused ? paused : null, interruption: null, archived: false };
    return { state: { ...rest, hold, otherBranch: undefined }, receipt: admitted.receipt() };
  });
  holder.pausedQueue = false;
  holder.end(ENDED);
  holder.heard();
  // A terminal sends no raw events, and has extensions of its own.
  live.events.emit({ type: "over", code: "held", message: held(hold).message });
  live.showDisplay({ type: "reset" }, null);
  live.startup.setExtensionErrors([]);
  return null;
}

/** A session in which nothing was said is archived, since each start of pi would otherwise leave one in the list. */
export async function release(admitted: AdmittedCommand, holder: string): Promise<void> {
  const { hold, head, name } = admitted.state;
  const isUnused = head === null && name === null && admitted.queue.length === 0;
  if (hold?.id === holder) await endHold(admitted, [], isUnused ? { archived: true } : {});
}

/** Does nothing if no terminal holds the session, so a second click is harmless. */
export async function takeOver(admitted: AdmittedCommand, by: Actor): Promise<void> {
  const { hold } = admitted.state;
  if (!hold) return admitted.commit(() => ({ receipt: admitted.receipt() }));
  const text = `${by.name} took the session over from pi's terminal on ${hold.machine}.`;
  await endHold(admitted, [{ type: "notice", code: "taken_over", text, by }], {});
}

/** Otherwise each queued prompt would begin as the last one ends, and the terminal would wait for them all. */
function pauseAfterRun(admitted: AdmittedCommand): Promise<void> {
  return admitted.commit(() => {
    const waiting = admitted.queue.some(({ id }) => !admitted.isHanded(id));
    if (!waiting || admitted.state.paused) return undefined;
    admitted.parts.holder.pausedQueue = true;
    return { state: { paused: "aborted" } };
  });
}

async function endHold(admitted: AdmittedCommand, notices: PierEntry[], state: Partial<SessionState>): Promise<void> {
  const { holder, directory } = admitted.parts;
  await admitted.commit(async () =>
    mergeChanges(await closeWork(admitted, notices), { state, receipt: admitted.receipt() }),
  );
  holder.end(ENDED);
  await directory.refresh();
}

/** Gives every open call a result, and leaves the rest for a person to resume. */
async function closeWork(admitted: AdmittedCommand, notices: PierEntry[]): Promise<Change> {
  const { parts, state, queue } = admitted;
  const { deps, stored, holder } = parts;
  const calls = await outsideEntries(parts).openCalls();
  const spent = queue.filter(({ started }) => started).map(({ id }) => id);
  const unsure: PierEntry[] = [];
  for (const id of spent) {
    const { text } = await deps.store.prompt(parts.id, id);
    unsure.push(notRerunNotice(text, "The terminal was given this prompt, and may have run it"));
  }

  const last = stored.recent.lastTurn();
  const midTurn = calls.length > 0 || (holder.mayBeRunning(last) && last !== undefined && last.kind !== "assistant");
  const change = deps.transcripts.appendEntries(state, calls, [...notices, ...unsure]);
  const pause: Partial<SessionState> = {
    paused: "interrupted",
    interruption: { midTurn, at: deps.clock.now(), run: null },
    // The terminal may still be doing the same work, so only a person may resume it.
    resumes: MAX_UNATTENDED_RESUMES,
  };
  const rest = midTurn || queue.length > spent.length ? pause : { paused: null };
  return mergeChanges(change, { dequeue: spent, state: { ...rest, hold: undefined } });
}
