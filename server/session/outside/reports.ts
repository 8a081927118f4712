/**
 * What a terminal tells the server and asks of it, while it holds a session.
 *
 * All of this skips admission, since the command that is admitted may be waiting for the terminal.
 */

import { isAllowed } from "../../../local/prompts.ts";
import type { Params, Result } from "../../../protocol/commands.ts";
import type { Change, QueuedPrompt, SessionState, StoredHold } from "../../common/state.ts";
import type { Parts } from "../commands/parts.ts";
import { addAsBranch, outsideEntries } from "./entries.ts";

type Report = Params<"report">;

/** Resolves with whether the terminal still holds the session. */
export function report(parts: Parts, given: Report): Promise<boolean> {
  const { stored, holder, live } = parts;
  const holds = (): boolean => stored.state.hold?.id === given.holder;
  return holder.inOrder(async () => {
    if (holds() && given.number <= holder.lastReport) return true;
    const { status, whole = false } = given;
    // Otherwise the prompt could leave the queue while the session still looks idle.
    if (holds() && status?.run && holder.status && !holder.run)
      holder.showStatus({ ...holder.status, run: status.run });
    await stored.commit(() => (stored.state.hold && holds() ? changeFor(parts, stored.state.hold, given) : undefined));
    if (!holds()) {
      await addAsBranch(parts, given.entries);
      return false;
    }

    holder.lastReport = given.number;
    holder.heard();
    for (const { level, text } of given.notifications ?? []) live.showDisplay({ type: "notify", level, text }, null);
    if (status && (whole || holder.status)) holder.showStatus(status);
    if (given.live && holder.status) holder.showProgress(given.live, whole);
    holder.settle(given.results ?? []);
    return true;
  });
}

export async function poll({ stored, holder }: Parts, id: string): Promise<Omit<Result<"pollHold">, "viewers">> {
  const holds = (): boolean => stored.state.hold?.id === id;
  if (holds()) {
    holder.heard();
    await holder.nextNews();
  }
  const { state, queue, approvals, capReached } = stored;
  return {
    held: holds(),
    needsWhole: holder.status === undefined,
    queue: queue
      .filter((queued) => mayRun(state, queued))
      .map(({ id, mode, started }) => ({ id, mode, handed: started })),
    paused: state.paused,
    requests: holds() ? holder.requests : [],
    approvals,
    allowedTools: [...state.allowedTools],
    capReached: capReached !== undefined,
  };
}

/** The mark is stored before the terminal gets the prompt, so nobody else ever runs a prompt that it may have run. */
export async function takePrompt(parts: Parts, holder: string, id: string): Promise<Result<"takePrompt">["prompt"]> {
  const { stored, deps } = parts;
  let taken: Result<"takePrompt">["prompt"] = null;
  await stored.commit(async () => {
    const queued = stored.queue.find((candidate) => candidate.id === id);
    if (stored.state.hold?.id !== holder || !queued || (stored.state.paused && !queued.started)) return undefined;
    if (!mayRun(stored.state, queued)) return undefined;
    const { text, images, by } = await deps.store.prompt(parts.id, id);
    taken = { text, images, by };
    return queued.started ? undefined : { started: { [id]: true } };
  });
  return taken;
}

/** A guest's prompt may have been queued before the hold began, or before the holder withdrew consent. It then waits. */
function mayRun({ hold }: SessionState, { by, started }: QueuedPrompt): boolean {
  return started || (hold !== undefined && isAllowed(hold, by));
}

/** Undefined for a report of progress alone, which is most of them. */
async function changeFor(parts: Parts, hold: StoredHold, given: Report): Promise<Change | undefined> {
  const { state, queue } = parts.stored;
  const { entries, leaf, status, returned = [], pause, allowTools = [] } = given;
  const outside = outsideEntries(parts);
  await outside.add(entries, hold.by);
  if (leaf !== undefined) await outside.moveTo(leaf);

  const { facts, usedPrompts, preview } = outside;
  const waiting = queue.some(({ id }) => !usedPrompts.includes(id));
  const wanted: Partial<SessionState> = {
    ...facts,
    ...(status && { model: status.model, thinkingLevel: status.thinkingLevel }),
    hold: { ...hold, drivers: status?.drivers ?? hold.drivers },
    preview: state.preview ?? preview,
    paused: pause && waiting ? pause : state.paused,
    allowedTools: [...new Set([...state.allowedTools, ...allowTools])],
  };
  const changes = outside.entries.length > 0 || returned.length > 0;
  if (!changes && JSON.stringify({ ...state, ...wanted }) === JSON.stringify(state)) return undefined;
  const started = Object.fromEntries(returned.map((id) => [id, false]));
  return { entries: outside.entries, dequeue: usedPrompts, started, state: wanted };
}
