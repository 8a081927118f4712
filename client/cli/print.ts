/** `pier -p`: sends one prompt and prints the answer. */

import { exchangeOf, failureIn, whyStillQueued } from "../../protocol/outcome.ts";
import type { Item, Session, View } from "../index.ts";
import { RemovalWatch } from "./removal.ts";
import { reportStartup } from "./startup.ts";
import { inert, warn } from "./terminal.ts";
import { untilView } from "./waiting.ts";

/** Throws if the run does not end with a whole answer. */
export async function printAnswer(session: Session, text: string): Promise<void> {
  const start = session.view.items.at(-1)?.id;
  reportStartup(session);
  passOnAsides(session);
  // Sent as a follow-up, so that the prompt waits its turn if somebody else's run is in progress.
  const { id } = await session.followUp(text);
  const removal = new RemovalWatch(id);
  let removed = false;
  const isOver = (view: View): boolean => {
    removed = removal.isRemoved(view);
    // The agent may go on to somebody else's prompt without coming to rest.
    return removed || exchangeOf(view.items, id)?.over === true;
  };
  await Promise.race([session.settled(), untilView(session, isOver)]);

  const { items, queue, paused } = session.view;
  const where = `The session is ${session.id}.`;
  if (removed) throw new Error(`The prompt was taken off the queue. ${where}`);
  if (queue.some((entry) => entry.id === id)) throw new Error(`${whyStillQueued(items, paused)} ${where}`);
  // If an extension's input hook handles the prompt, the transcript has no item for it, only the extension's output.
  const since = items.slice(items.findIndex((item) => item.id === start) + 1);
  const exchange = exchangeOf(items, id) ?? { items: since, over: true, command: true };
  const failure = failureIn(exchange);
  const last = exchange.items.findLast(({ kind }) => kind === "assistant" || (exchange.command && kind === "custom"));

  const whole = !failure || (last?.kind === "assistant" && last.stopReason === "length");
  const answer = last && whole ? await textOf(last, session) : "";
  if (answer) process.stdout.write(`${process.stdout.isTTY ? inert(answer) : answer}\n`);
  if (failure) throw new Error(`${failure} ${where}`);
}

/** Dialogs and notifications go to stderr. */
function passOnAsides(session: Session): void {
  let told: string | undefined;
  let known = session.notifications;
  const tell = (): void => {
    const [dialog] = session.view.dialogs;
    if (dialog && dialog.id !== told)
      warn(`session ${session.id} waits for an answer (${dialog.kind}: ${dialog.title})`);
    told = dialog?.id;
    for (const { id, text } of session.notifications) if (!known.some((other) => other.id === id)) warn(text);
    known = session.notifications;
  };
  session.subscribe(tell);
  tell();
}

async function textOf(item: Item, session: Session): Promise<string> {
  const texts = item.content.flatMap((block) => (block.type === "text" ? session.fullText(block) : []));
  return (await Promise.all(texts)).join("\n");
}
