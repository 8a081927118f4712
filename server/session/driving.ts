/** The commands that set the agent to work, and that answer it. */

import type { Answer } from "../../protocol/dialogs.ts";
import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { PromptMode } from "../../protocol/snapshot.ts";
import { type Chore, notQueued, type Prompt } from "../store/store.ts";
import { newRun } from "./aftermath.ts";
import type { Agent } from "./agent.ts";
import { newId } from "./environment.ts";
import { inRunningOrder } from "./ledger.ts";
import { answerNotice } from "./notices.ts";
import { checkLength, toQueued } from "./prompts.ts";
import { findItem } from "./reading.ts";
import { type Command, type Keyed, UNKEYED } from "./receipts.ts";
import { isChore } from "./recovery.ts";
import { busy, type Session } from "./session.ts";

/** A run that keeps taking the server down with it must not be started for ever. */
const MAX_UNATTENDED_RESUMES = 3;

/** Stores a prompt and returns its id in the queue. */
export function submit(
  session: Session,
  command: Command,
  mode: PromptMode,
  content: Omit<Prompt, "id" | "by">,
): Promise<string> {
  const { ledger, runner } = session;
  return session.once(command, async (receiptFor) => {
    const prompt = { id: newId(), by: command.by, ...content };
    const queued = toQueued(prompt, mode);
    if (prompt.editing) await checkEditable(session, prompt.editing.item);
    const tenure = await session.wake();
    await ledger.commit(() => {
      tenure.assertCurrent();
      checkRoom(session, mode);
      const state = runner.proceed(inRunningOrder([...ledger.queue, queued]), false);
      const listing = { preview: ledger.state.preview ?? queued.preview, archived: false };
      return { enqueue: { queued, prompt }, state: { ...state, ...listing }, receipt: receiptFor(prompt.id) };
    });
    return prompt.id;
  });
}

export function removeQueued(session: Session, command: Keyed, id: string): Promise<void> {
  const { ledger, runner } = session;
  return session.change(command, (receipt) =>
    ledger.commit(() => {
      if (runner.isHanded(id)) throw new PierError("busy", "The agent already has that prompt. Use abort to stop it.");
      if (!ledger.queue.some((queued) => queued.id === id)) throw notQueued();
      return { dequeue: [id], receipt };
    }),
  );
}

export function resume(session: Session, command: Keyed): Promise<void> {
  const { ledger, runner } = session;
  return session.change(command, async (receipt) => {
    const tenure = await session.wake();
    await ledger.commit(() => {
      tenure.assertCurrent();
      const { run, interruption } = ledger.state;
      if (run && isChore(run) && interruption) throw busy();
      return { state: runner.proceed(ledger.queue, interruption?.midTurn ?? false), receipt };
    });
  });
}

/** Resumes with nobody asking, if the run was interrupted at `since` or later. */
export function resumeUnattended(session: Session, since: number): Promise<void> {
  const { ledger, runner } = session;
  const waits = (): boolean => ledger.state.paused === "interrupted" && !ledger.state.run && !ledger.capReached;
  return session.change(UNKEYED, async () => {
    const { interruption, resumes } = ledger.state;
    if (!waits() || !interruption || interruption.at < since || resumes >= MAX_UNATTENDED_RESUMES) return;
    const tenure = await session.wake();
    if (!waits()) return;

    const text = `The run was resumed automatically (${resumes + 1} of at most ${MAX_UNATTENDED_RESUMES} times).`;
    if (interruption.midTurn) tenure.agent.amend({ type: "notice", code: "resumed", text });
    await tenure.save(() => {
      if (!waits()) return undefined;
      const { run, ...state } = runner.proceed(ledger.queue, interruption.midTurn);
      return { state: { ...state, run: run && { ...run, id: interruption.run ?? run.id }, resumes: resumes + 1 } };
    });
  });
}

/** Starts a run that compacts or navigates, and returns its id. It leaves a pause as it is. */
export function startChore(session: Session, command: Keyed, chore: Chore): Promise<string> {
  const { ledger, environment } = session;
  return session.once(command, async (receiptFor) => {
    if (chore.type === "navigate") await findItem(environment.store, session.id, chore.item);
    const tenure = await session.wake();
    const run = newRun(chore);
    await ledger.commit(() => {
      tenure.assertCurrent();
      // A shell command's result would be left behind on the old branch.
      if (ledger.state.run || (chore.type === "navigate" && tenure.agent.runningShell)) throw busy();
      if (ledger.capReached && (chore.type === "compact" || chore.summarize)) throw ledger.capReached;
      return { state: { run }, receipt: receiptFor(run.id) };
    });
    return run.id;
  });
}

/** Stores a shell command, starts it, and returns the id of its live item. */
export function startShell(session: Session, command: Command, text: string, exclude: boolean): Promise<string> {
  const { ledger } = session;
  return session.once(command, async (receiptFor) => {
    if (text.trim() === "") throw new PierError("invalid_request", "The shell command is empty.");
    checkLength(text);
    const tenure = await session.wake();
    const call = { id: newId(), position: 0, result: null, shell: { command: text, exclude, by: command.by } };
    await ledger.commit(() => {
      tenure.assertCurrent();
      if (ledger.state.run?.task.type === "navigate") throw busy();
      if (tenure.agent.runningShell) throw new PierError("busy", "A shell command is running. Wait, or stop it first.");
      if (ledger.state.shells.length >= LIMITS.shells) {
        throw new PierError("busy", `${LIMITS.shells} shell commands can be run during one run. Wait for it to end.`);
      }
      return { openCalls: [call], receipt: receiptFor(call.id) };
    });
    if (!tenure.over) tenure.agent.startShell(call.id, call.shell);
    return call.id;
  });
}

/** Does not wait its turn, and does nothing if that command is over. */
export async function abortShell({ runner }: Session, id: string): Promise<void> {
  if (runner.tenure?.agent.runningShell === id) await runner.tenure.agent.abortShell();
}

/** Does not wait its turn, since the command that holds the line may be waiting for this very answer. */
export async function answer(session: Session, command: Command, id: string, given: Answer): Promise<void> {
  const { ledger, runner, stage } = session;
  await session.host.receipts.once(session.id, command, async (receiptFor) => {
    const { dialog, deliver } = stage.dialogs.claim(id, given, command.by);
    const always = dialog.kind === "approval" && given.decision === "always" && !given.cancelled;
    const allowing = (): string[] => [...new Set([...ledger.state.allowedTools, dialog.title])];
    // A dialog is open only while an agent is loaded. If the write fails, that agent goes, and the dialog with it.
    runner.tenure?.agent.amend(answerNotice(dialog, given, command.by));
    await runner.tenure?.save(() => ({ receipt: receiptFor(""), state: always ? { allowedTools: allowing() } : {} }));
    deliver();
    return "";
  });
}

/** For work that may wait on a dialog, and so must not hold the line. */
export async function awake(session: Session): Promise<Agent> {
  return (await session.admit(() => session.wake())).agent;
}

async function checkEditable({ environment, id }: Session, item: string): Promise<void> {
  const { kind } = await findItem(environment.store, id, item);
  if (kind !== "user") throw new PierError("invalid_request", "Only a prompt can be edited. Name a user item.");
}

function checkRoom({ runner, ledger }: Session, mode: PromptMode): void {
  if (mode === "prompt" && runner.run) {
    throw new PierError("busy", "The agent is running. Send this with steer or followUp, or abort the run first.");
  }
  if (ledger.queue.length >= LIMITS.queueLength) {
    throw new PierError("queue_full", `${LIMITS.queueLength} prompts are waiting. Let some run, or remove some.`);
  }
}
