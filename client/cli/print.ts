/** `pier -p`: sends one prompt and prints the answer. */

import { resolve } from "node:path";
import { type Item, type Pier, PierError, type Session } from "../index.ts";
import { serverIsLocal } from "./locate.ts";
import { inert, warn } from "./terminal.ts";

export interface PrintOptions {
  session?: string | undefined;
  model?: string | undefined;
  cwd?: string | undefined;
}

/** Throws if the run does not end with an answer. */
export async function printAnswer(pier: Pier, text: string, options: PrintOptions): Promise<void> {
  const session = options.session ? await pier.attach(options.session.trim()) : await createSession(pier, options);
  if (options.session && options.model) await session.setModel(options.model);

  const start = session.view.items.at(-1)?.id;
  passOnAsides(session);
  // As a follow-up, it waits its turn if somebody else's run is on.
  const { id } = await session.followUp(text);
  await Promise.race([session.settled(), overtaken(session, id)]);
  if (session.view.queue.some((entry) => entry.id === id)) throw stillQueued(session);

  const { items } = session.view;
  const outcome = outcomeOf(items, id);
  const since = items.slice(items.findIndex((item) => item.id === start) + 1);
  const answer = await (outcome ? answerIn(outcome.items, session) : extensionsAnswerIn(since, session));
  if (answer) process.stdout.write(`${process.stdout.isTTY ? inert(answer) : answer}\n`);
}

/** Runs where the command was typed if the server allows that, and otherwise in the server's own workspace. */
async function createSession(pier: Pier, { model, cwd }: PrintOptions): Promise<Session> {
  if (!serverIsLocal()) return pier.create({ model, cwd });
  try {
    return await pier.create({ model, cwd: resolve(cwd ?? ".") });
  } catch (error) {
    if (cwd !== undefined || !(error instanceof PierError) || error.code !== "bad_directory") throw error;
    const session = await pier.create({ model });
    warn(`this directory is outside the server's workspaces; using ${session.view.cwd}`);
    return session;
  }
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

/** Resolves once the agent has gone on to somebody else's prompt. */
function overtaken(session: Session, prompt: string): Promise<void> {
  return new Promise((resolve) => {
    session.subscribe(() => {
      if (outcomeOf(session.view.items, prompt)?.over) resolve();
    });
  });
}

/** The items from the prompt up to the next one that started a run of its own. Undefined if it has no item. */
function outcomeOf(items: readonly Item[], prompt: string): { items: Item[]; over: boolean } | undefined {
  const start = items.findLastIndex((item) => item.replaces === prompt);
  if (start === -1) return undefined;

  const later = items.slice(start + 1);
  const end = later.findIndex((item, index) => item.kind === "user" && later[index - 1]?.kind === "assistant");
  return { items: end === -1 ? later : later.slice(0, end), over: end !== -1 };
}

async function answerIn(items: Item[], session: Session): Promise<string> {
  const last = items.findLast(
    (item) => item.kind === "assistant" || (item.kind === "notice" && ["interrupted", "aborted"].includes(item.code)),
  );
  const where = `The session is ${session.id}.`;
  if (last?.kind === "notice" && last.code === "aborted") throw new Error(`The run was stopped. ${where}`);
  const cap = items.findLast((item) => item.kind === "notice" && item.code === "spending_cap");
  if (cap && last?.kind === "assistant" && last.stopReason === "toolUse")
    throw new Error(`${await textOf(cap, session)} ${where}`);
  if (last?.kind !== "assistant") throw new Error(`The run was interrupted. ${where}`);
  if (last.stopReason === "aborted") throw new Error(`The run was stopped. ${where}`);
  if (last.stopReason === "error") throw new Error(`The model failed: ${last.error ?? "it gave no reason"}. ${where}`);
  return textOf(last, session);
}

/** A prompt that an extension handles leaves no item of its own, only what the extension had to say. */
async function extensionsAnswerIn(items: Item[], session: Session): Promise<string> {
  const failure = items.find((item) => item.kind === "notice" && ["command_failed", "not_rerun"].includes(item.code));
  if (failure) throw new Error(await textOf(failure, session));
  const last = items.findLast((item) => item.kind === "custom" || item.kind === "assistant");
  if (!last) return "";
  return last.kind === "custom" ? textOf(last, session) : answerIn(items, session);
}

function stillQueued({ view, id }: Session): Error {
  const last = view.items.at(-1);
  const said = last?.kind === "notice" && last.code === "run_failed" ? last.content[0] : undefined;
  const reason = said?.type === "text" ? said.text : `The queue is paused (${view.paused}).`;
  return new Error(`${reason} The prompt is still queued in session ${id}.`);
}

async function textOf(item: Item, session: Session): Promise<string> {
  const texts = item.content.flatMap((block) => (block.type === "text" ? session.fullText(block) : []));
  return (await Promise.all(texts)).join("\n");
}
