/** What callers without a screen need of a session: its raw events, how a prompt came out, and pi's own view of it. */

import type { Item } from "../../protocol/items.ts";
import { exchangeOf, failureIn, whyStillQueued } from "../../protocol/outcome.ts";
import type { Inquiry } from "./agent.ts";
import type { Cancel } from "./environment.ts";
import type { Listener } from "./happenings.ts";
import type { Session } from "./session.ts";

export interface Outcome {
  /** What followed the prompt in its run. */
  items: Item[];
  failure: string | null;
}

/** The listener first hears of what is on display, and of the open dialogs. */
export async function listen(session: Session, listener: Listener): Promise<Cancel> {
  const { ledger, stage, runner, environment } = session;
  const cancel = Promise.withResolvers<Cancel>();
  // In line with the writes, so that the queue does not change while it is read.
  await ledger.commit(async () => {
    const unread = stage.tap.listened ? [] : ledger.queue.filter(({ id }) => !runner.isHanded(id));
    const waiting = await Promise.all(
      unread.map(async (queued) => ({ ...queued, text: (await environment.store.prompt(session.id, queued.id)).text })),
    );
    for (const event of stage.display.events) listener({ type: "displayed", event });
    for (const asked of stage.dialogs.asked) listener(asked);
    cancel.resolve(stage.tap.listen(listener, waiting));
    return undefined;
  });
  return cancel.promise;
}

/** Null while the prompt waits or runs. */
export async function outcomeOf(session: Session, prompt: string): Promise<Outcome | null> {
  const { ledger, runner, environment } = session;
  // A run that was cut short says so only once it is closed.
  await session.admit(async () => {});
  const { queue, state, page } = ledger;
  if (runner.isHanded(prompt)) return null;
  if (queue.some(({ id }) => id === prompt)) {
    return state.paused && !state.run ? { items: [], failure: whyStillQueued(page.after(null), state.paused) } : null;
  }

  const pages = [page.after(null)];
  for (let oldest = pages[0]; oldest?.[0]?.parent && !exchangeOf(oldest, prompt); oldest = pages[0]) {
    pages.unshift(await environment.store.page(session.id, oldest[0].parent));
  }
  const exchange = exchangeOf(pages.flat(), prompt);
  // An extension's input hook handled it, or it was taken off the queue.
  if (!exchange) return { items: [], failure: null };
  if (!exchange.over && state.run?.task.type === "continue") return null;
  return { items: exchange.items, failure: failureIn(exchange) };
}

/** pi's answer, as JSON. It wakes no agent, so that a viewer's question runs no extension. */
export async function inquire({ id, ledger, runner, environment }: Session, inquiry: Inquiry): Promise<string> {
  if (runner.tenure) return runner.tenure.agent.inquire(inquiry);
  return environment.agents.inquire(ledger.session, ledger.state, environment.store.entries(id), inquiry);
}
