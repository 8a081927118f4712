/** `pier attach`: follows a session, and takes prompts and answers to dialogs. */

import { messageOf } from "../../protocol/errors.ts";
import type { Dialog, Pier, Session, View } from "../index.ts";
import { Follower } from "./follower.ts";
import { toAnswer, toQuestion } from "./questions.ts";
import { paint, Screen } from "./screen.ts";
import { inert, oneLine } from "./terminal.ts";

const HELP = "Type a prompt, !command, /queue TEXT, /abort, /resume or /quit. The session goes on when you leave.";

/** Resolves when the person leaves or, with piped input, when all that it asked for is done. */
export async function attach(pier: Pier, session: Session): Promise<void> {
  const screen = new Screen();
  const follower = new Follower(screen);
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
  if (pier.access.role !== "viewer") screen.writeLine(paint("dim", HELP));
  if (problem) screen.writeLine(paint("red", inert(problem)));
  const unsubscribe = session.subscribe(draw);
  draw();

  try {
    await Promise.race([takeLines(session, screen, asker), lost.promise]);
  } finally {
    unsubscribe();
    screen.input.close();
    screen.endLine();
    if (process.stdin.isTTY && process.stdout.isTTY) process.stdout.write("\n");
  }
}

async function takeLines(session: Session, screen: Screen, asker: Asker): Promise<void> {
  let lines = 0;
  for await (const line of screen.input) {
    if (line.trim() === "/quit") return;
    lines++;
    const obeying = obey(session, asker.asked, line).catch((error: unknown) => {
      screen.writeLine(paint("red", oneLine(messageOf(error))));
      if (!process.stdin.isTTY) process.exitCode = 1;
    });
    // A person can go on typing, or leave, while the server is away.
    if (!process.stdin.isTTY) await obeying;
  }
  // With no input at all, as from /dev/null, it only follows.
  if (!process.stdin.isTTY) await (lines > 0 ? session.settled() : new Promise(() => {}));
}

async function obey(session: Session, dialog: Dialog | undefined, line: string): Promise<unknown> {
  const text = line.trim();
  const [, bangs, command] = /^(!!?)\s*(\S.*)$/.exec(text) ?? [];
  if (text === "/abort") return session.abort();
  if (dialog) return session.answer(dialog.id, toAnswer(dialog, line));
  if (text === "/resume") return session.resume();
  if (command) return session.shell(command, { exclude: bangs === "!!" });
  if (/^\/queue(\s|$)/.test(text)) return session.followUp(text.slice("/queue".length).trim());
  return text === "" ? undefined : session.steer(text);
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

function stateOf({ confirmed, dialogs, phase, paused, queue }: View): string {
  if (!confirmed) return "reconnecting ";
  if (dialogs.length > 0) return "answer ";
  const waiting = queue.filter(({ handed }) => !handed).length;
  const state = phase === "idle" ? paused && `paused (${paused})` : phase;
  return [state, waiting > 0 && `${waiting} queued`].flatMap((part) => (part ? `${part} ` : [])).join("");
}
