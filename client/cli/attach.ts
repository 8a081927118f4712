/** `pier attach`: follows a session, and takes prompts and answers to dialogs. */

import { setTimeout as delay } from "node:timers/promises";
import { messageOf } from "../../protocol/errors.ts";
import { exchangeOf, failureIn } from "../../protocol/outcome.ts";
import type { Dialog, Session, View } from "../index.ts";
import { Diffs } from "./diffs.ts";
import { Follower } from "./follower.ts";
import { toAnswer, toQuestion } from "./questions.ts";
import { paint, Screen } from "./screen.ts";
import { helpFor, type PromptCheck, promptCheckFor } from "./slash-commands.ts";
import { reportStartup } from "./startup.ts";
import { isRunningShell, stopWork } from "./stopping.ts";
import { inert, oneLine } from "./terminal.ts";

const POLL_MS = 20;

const HELP = "Type a prompt, or /help. Escape stops the run. The session goes on when you leave.";

/** Resolves when the person leaves. With piped input, resolves when all the work that the input asked for is done. */
export async function attach(session: Session): Promise<void> {
  const screen = new Screen();
  const drives = session.role !== "viewer";
  const diffs = new Diffs(session, () => draw());
  const follower = new Follower(screen, diffs);
  const asker = new Asker(session, screen);
  const lost = Promise.withResolvers<never>();
  let notifications = session.notifications;

  const draw = (): void => {
    const { view } = session;
    if (session.error) lost.reject(session.error);
    follower.show(view);
    asker.show();
    for (const { id, text } of session.notifications) {
      if (!notifications.some((known) => known.id === id)) screen.writeLine(paint("yellow", inert(text)));
    }
    notifications = session.notifications;
    screen.setLabel(`${paint("dim", stateOf(view))}> `);
  };
  const { name, cwd, problem } = session.view;
  screen.writeLine(`${paint("bold", oneLine(name ?? session.id))} ${paint("dim", oneLine(cwd))}`);
  if (drives) screen.writeLine(paint("dim", HELP));
  if (problem) screen.writeLine(paint("red", inert(problem)));
  const unsubscribe = session.subscribe(draw);
  draw();
  const stopReporting = reportStartup(session, (message) => screen.warn(message));
  if (drives) screen.onEscape(() => void stopWork(session).catch((error: unknown) => showError(screen, error)));

  try {
    await Promise.race([takeLines(session, screen, asker, drives), lost.promise]);
    if (!process.stdin.isTTY) await diffs.allFetched();
  } finally {
    unsubscribe();
    stopReporting();
    screen.close();
  }
}

async function takeLines(session: Session, screen: Screen, asker: Asker, drives: boolean): Promise<void> {
  const piped = !process.stdin.isTTY;
  const check = promptCheckFor(session);
  const prompts: string[] = [];
  let lines = 0;
  for await (const line of screen.entries()) {
    if (line.trim() === "/quit") return;
    lines++;
    if (line.trim() === "/help") {
      const showing = helpFor(session, drives).then((help) => screen.writeLine(help));
      if (piped) await showing;
      continue;
    }
    const obeying = obey(session, asker.asked, line, check).then(
      (made) => made && prompts.push(made.id),
      (error: unknown) => {
        showError(screen, error);
        if (piped) process.exitCode = 1;
      },
    );
    // A person can go on typing, or leave, while the server is unreachable. Piped input waits after each line, because
    // its next line may be the answer to a dialog.
    if (piped) await obeying.then(() => rest(session, () => asker.asked !== undefined));
  }
  if (!piped) return;
  // With no input at all, as from /dev/null, the command follows the session until it is interrupted.
  await (lines > 0 ? rest(session, () => false) : new Promise(() => {}));
  const exchanges = prompts.flatMap((prompt) => exchangeOf(session.view.items, prompt) ?? []);
  if (exchanges.some(failureIn)) process.exitCode = 1;
}

/** Resolves when nothing is running, or when `wanted` holds. */
async function rest(session: Session, wanted: () => boolean): Promise<void> {
  const isQuiet = (): boolean => {
    const { confirmed, run, live } = session.view;
    return confirmed && run === null && !live.some(isRunningShell);
  };
  while (!isQuiet() && !wanted()) await delay(POLL_MS, undefined, { ref: false });
  if (!wanted()) await session.settled();
}

async function obey(
  session: Session,
  dialog: Dialog | undefined,
  line: string,
  check: PromptCheck,
): Promise<{ id: string } | undefined> {
  const text = line.trim();
  const [, bangs, command] = /^(!!?) *(\S.*)$/.exec(text) ?? [];
  const queued = /^\/queue(\s|$)/.test(text) ? text.slice("/queue".length).trim() : undefined;
  if (text === "/abort") await stopWork(session);
  else if (dialog) await session.answer(dialog.id, toAnswer(dialog, line));
  else if (text === "/resume") await session.resume();
  else if (command) await session.shell(command, { exclude: bangs === "!!" });
  else if (queued !== undefined) return session.followUp(await check(queued));
  else if (text !== "") return session.steer(await check(text));
  return undefined;
}

function showError(screen: Screen, error: unknown): void {
  screen.writeLine(paint("red", oneLine(messageOf(error))));
}

class Asker {
  private asking: string | undefined;
  private shown: Dialog | undefined;

  constructor(
    private readonly session: Session,
    private readonly screen: Screen,
  ) {}

  /** The open dialog that the person has been shown. */
  get asked(): Dialog | undefined {
    return this.shown?.id === this.asking ? this.shown : undefined;
  }

  show(): void {
    const [dialog] = this.session.view.dialogs;
    if (dialog?.id === this.asking) return;
    this.asking = dialog?.id;
    // The text cannot be fetched once somebody else has answered.
    if (dialog) this.ask(dialog).catch(() => {});
  }

  private async ask(dialog: Dialog): Promise<void> {
    this.screen.writeLine(paint("yellow", toQuestion(dialog, await this.session.fullText(dialog))));
    this.shown = dialog;
  }
}

function stateOf({ confirmed, dialogs, phase, paused, queue, live }: View): string {
  if (!confirmed) return "reconnecting ";
  if (dialogs.length > 0) return "answer ";
  const waiting = queue.filter(({ handed }) => !handed).length;
  const state = phase === "idle" ? paused && `paused (${paused})` : phase;
  return [state, live.some(isRunningShell) && "shell", waiting > 0 && `${waiting} queued`]
    .flatMap((part) => (part ? `${part} ` : []))
    .join("");
}
