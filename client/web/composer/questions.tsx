/** What the page asks before it sets the agent to work. Each resolves with whether to go on. */

import { type Pier, PierError, type Session, type Snapshot } from "../../index.ts";
import { attempt } from "../state/toasts.ts";
import { confirm } from "../ui/Confirm.tsx";
import { count } from "../util/format.ts";

const LISTED_PROMPTS = 5;

/** The project's own set-up may contain guards, so nothing runs until the owner has said whether to load it. */
export async function settleTrust(session: Session, ownsHost: boolean): Promise<boolean> {
  const { trust, run } = session.snapshot;
  return !ownsHost || trust !== "undecided" || run !== null || askAboutTrust(session);
}

export async function askAboutTrust(session: Session): Promise<boolean> {
  const { cwd, trust } = session.snapshot;
  const choice = await confirm({
    session: session.id,
    title: "Load this project's pi set-up?",
    body: (
      <p>
        <code>{cwd}</code> has its own pi set-up, which can run code on the server. Without it, the agent has none of
        the project's own extensions, guards or settings.{" "}
        {trust !== "undecided" && `At present it is ${trust === "trusted" ? "loaded" : "not loaded"}.`}
      </p>
    ),
    choices: ["Never", "Not in this session", "Always", "In this session"],
  });
  if (!choice) return false;
  const trusted = choice === "Always" || choice === "In this session";
  await inOrder(session, session.setTrust(trusted, { remember: choice === "Always" || choice === "Never" }));
  return true;
}

/**
 * Asks what to do with a paused queue. Any new prompt lifts the pause, and so would run prompts that the person may
 * have stopped on purpose.
 */
export async function settlePausedQueue(pier: Pier, session: Session): Promise<boolean> {
  const queue = session.snapshot.queue.filter(({ handed }) => !handed);
  // At the spending cap the new prompt will be refused, so do not offer to discard the queue.
  if (!isPaused(pier, session) || queue.length === 0 || isCapped(session.snapshot) || session.snapshot.overBudget)
    return true;
  const choice = await confirm({
    session: session.id,
    title: `${count(queue.length, "prompt")} in the paused queue`,
    body: (
      <>
        <p>What you keep runs after the prompt that you are sending.</p>
        <ul className="queue">
          {queue.slice(0, LISTED_PROMPTS).map(({ id, preview }) => (
            <li key={id}>
              <span className="subject">{preview}</span>
            </li>
          ))}
        </ul>
        {queue.length > LISTED_PROMPTS && <small>and {queue.length - LISTED_PROMPTS} more</small>}
      </>
    ),
    choices: ["Discard and send", "Keep and send"],
  });
  if (choice === "Discard and send") await inOrder(session, Promise.all(queue.map(({ id }) => discard(session, id))));
  return choice !== undefined;
}

/** Whether the queue is paused, or will be once a Stop that waits in the outbox has reached the server. */
export function isPaused({ outbox }: Pier, { id, snapshot }: Session): boolean {
  const stopping = outbox.view.some(({ command, params }) => command === "abort" && params.session === id);
  return stopping || (snapshot.paused !== null && snapshot.run === null);
}

export function isCapped({ usage, spendingCap }: Pick<Snapshot, "usage" | "spendingCap">): boolean {
  return spendingCap !== null && usage.cost >= spendingCap;
}

export async function sendAsPrompt({ id }: Session, reason: string): Promise<boolean> {
  const body = <p>{reason} What is not a command goes to the model as ordinary text.</p>;
  const choice = await confirm({ session: id, title: "Send this to the model?", body, choices: ["Send as a prompt"] });
  return choice !== undefined;
}

/** Removes a queued prompt. Also succeeds if somebody else has just removed it. */
export async function discard(session: Session, id: string): Promise<void> {
  await session.removeQueued(id).catch((error: unknown) => {
    if (!(error instanceof PierError && error.code === "not_found")) throw error;
  });
}

/**
 * Waits for the command's answer, unless the page is offline. The order is safe then too, because the outbox sends the
 * command ahead of the prompt that follows it.
 */
async function inOrder(session: Session, command: Promise<unknown>): Promise<void> {
  const offline = new Promise<"offline">((resolve) => {
    const check = (): void => {
      if (!session.view.confirmed) resolve("offline");
    };
    const unsubscribe = session.subscribe(check);
    command.then(unsubscribe, unsubscribe);
    check();
  });
  if ((await Promise.race([command, offline])) === "offline") attempt(command);
}
