/** What programs need from a session: its raw events, the outcome of a prompt, and pi's answers to RPC queries. */

import type { Item } from "../../../protocol/items.ts";
import { exchangeOf, failureIn, whyStillQueued } from "../../../protocol/outcome.ts";
import { isUnderWay } from "../../../protocol/result.ts";
import { type Cancel, nextTurn, settlesWithin } from "../../common/clock.ts";
import type { Inquiry } from "../../common/port/pi-rpc.ts";
import type { Listener } from "../../common/session-events.ts";
import { inquireIdle } from "../port/jobs.ts";
import type { Parts } from "./parts.ts";
import { resultOf } from "./results.ts";

const AGENT_WAIT_MS = 1000;

export interface Outcome {
  /** The items that followed the prompt in its run. */
  items: Item[];
  failure: string | null;
}

/** The listener is first sent what the extensions are showing, and the open dialogs. */
export async function listen(parts: Parts, listener: Listener): Promise<Cancel> {
  const { runner, stored, deps } = parts;
  stored.assertNotHeld();
  const unsubscribe = await subscribe(parts, listener);
  // The agent builds raw events only while somebody listens. Messages arrive in order, so an answer to `status` proves
  // that the agent has received the new policy.
  runner.handle?.sendPolicy();
  if (runner.handle?.isOpen) await settlesWithin(deps.clock, AGENT_WAIT_MS, runner.handle.request("status", {}));
  return () => {
    unsubscribe();
    runner.handle?.sendPolicy();
  };
}

function subscribe({ id: session, stored, live, runner, deps }: Parts, listener: Listener): Promise<Cancel> {
  // Run between writes, so that the queue does not change while it is read.
  return stored.betweenWrites(async () => {
    const unread = live.events.listened ? [] : stored.queue.filter(({ id }) => !runner.isHanded(id));
    const waiting = [];
    for (const queued of unread) {
      waiting.push({ ...queued, text: (await deps.store.prompt(session, queued.id)).text });
      // A prompt is read with its images, which can take long enough to hold up other sessions.
      await nextTurn();
    }
    for (const event of live.display.events) listener({ type: "displayed", event });
    for (const asked of live.dialogs.asked) listener(asked);
    return live.events.listen(listener, waiting);
  });
}

/** Resolves with null while the prompt is waiting or running. */
export async function outcomeOf(parts: Parts, prompt: string): Promise<Outcome | null> {
  if (parts.stored.state.outputCheck?.prompt !== prompt) return outcomeInTranscript(parts, prompt);
  // The transcript does not say whether an answer fitted its schema.
  const result = await resultOf(parts, prompt);
  const outcome = isUnderWay(result) ? null : await outcomeInTranscript(parts, prompt);
  return outcome && { ...outcome, failure: result.error };
}

async function outcomeInTranscript(
  { id: session, stored, runner, deps }: Parts,
  prompt: string,
): Promise<Outcome | null> {
  const { queue, state, recent } = stored;
  if (runner.isHanded(prompt)) return null;
  if (queue.some(({ id }) => id === prompt)) {
    return state.paused && !state.run ? { items: [], failure: whyStillQueued(recent.after(null), state.paused) } : null;
  }

  const pages = [recent.after(null)];
  for (let oldest = pages[0]; oldest?.[0]?.parent && !exchangeOf(oldest, prompt); oldest = pages[0]) {
    pages.unshift(await deps.store.page(session, oldest[0].parent));
  }
  const exchange = exchangeOf(pages.flat(), prompt);
  // The prompt has no item: an extension's input hook handled it, or it was removed from the queue.
  if (!exchange) return { items: [], failure: null };
  if (!exchange.over && state.run?.task.type === "continue") return null;
  return { items: exchange.items, failure: failureIn(exchange) };
}

/** Resolves with pi's answer, as pieces of JSON. It never loads an agent, so a viewer's query runs no extension. */
export function inquire({ stored, runner, directory, deps }: Parts, inquiry: Inquiry): Promise<string[]> {
  if (runner.handle?.isOpen) return runner.handle.inquire(inquiry);
  const { session, state, queue } = stored;
  // The settings of a directory in which the session may not run are not read.
  const view = directory.problem ? { session, queue, state: { ...state, trusted: false } } : stored;
  return inquireIdle(deps, view, inquiry);
}
