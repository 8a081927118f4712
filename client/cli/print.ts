/** `pier -p`: sends one prompt and prints the answer. */

import { resolve } from "node:path";
import { type Item, type Pier, PierError, type Session } from "../index.ts";
import { serverIsLocal } from "./locate.ts";
import { inert } from "./terminal.ts";

export interface PrintOptions {
  session?: string | undefined;
  model?: string | undefined;
  cwd?: string | undefined;
}

/** Throws if the run does not end with an answer. */
export async function printAnswer(pier: Pier, text: string, options: PrintOptions): Promise<void> {
  const session = options.session ? await pier.attach(options.session.trim()) : await createSession(pier, options);
  if (options.session && options.model) await session.setModel(options.model);

  // As a follow-up, it waits its turn if somebody else's run is on.
  const { id } = await session.followUp(text);
  await session.settled();
  if (session.view.queue.some((entry) => entry.id === id)) throw stillQueued(session);

  const answer = answerIn(itemsAfter(session, id), session);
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
    process.stderr.write(inert(`pier: this directory is outside the server's workspaces; using ${session.view.cwd}\n`));
    return session;
  }
}

/** What came of the prompt: the items from it up to the next prompt that started a run of its own. */
function itemsAfter(session: Session, prompt: string): Item[] {
  const start = session.view.items.findIndex((item) => item.replaces === prompt);
  // An extension can handle a prompt itself, which leaves no item.
  if (start === -1) return [];

  const later = session.view.items.slice(start + 1);
  const end = later.findIndex((item, index) => item.kind === "user" && later[index - 1]?.kind !== "tool");
  return end === -1 ? later : later.slice(0, end);
}

function answerIn(items: Item[], session: Session): string {
  if (items.length === 0) return "";
  const last = items.findLast(
    (item) => item.kind === "assistant" || (item.kind === "notice" && item.code === "interrupted"),
  );
  const where = `The session is ${session.id}.`;
  if (last?.kind !== "assistant") throw new Error(`The run was interrupted. ${where}`);
  if (last.stopReason === "aborted") throw new Error(`The run was stopped. ${where}`);
  if (last.stopReason === "error") throw new Error(`The model failed: ${last.error ?? "it gave no reason"}. ${where}`);
  return textOf(last);
}

function stillQueued({ view, id }: Session): Error {
  const last = view.items.at(-1);
  const reason = view.paused === "failed" && last ? textOf(last) : `The queue is paused (${view.paused}).`;
  return new Error(`${reason} The prompt is still queued in session ${id}.`);
}

function textOf(item: Item): string {
  return item.content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
}
