/** What can follow a slash in `pier attach`. */

import { messageOf } from "../../protocol/errors.ts";
import type { Session } from "../index.ts";
import { oneLine } from "./terminal.ts";

type Row = [usage: string, description: string];

const FOR_DRIVERS: Row[] = [
  ["TEXT", "prompt, steer during a run, or answer the open question"],
  ["/queue TEXT", "prompt after the run"],
  ["!COMMAND", "run a shell command; with !!, the model does not see it"],
  ["/abort", "stop the run or the shell command, as Escape does"],
  ["/resume", "lift a pause"],
  ["/cancel", "dismiss the open question"],
];

const FOR_EVERYONE: Row[] = [
  ["/help", "show this list"],
  ["/quit", "leave, as Ctrl+C and Ctrl+D do; the session goes on"],
];

/** A first word with a second slash is a path, and not a command. */
const COMMAND = /^\/([^\s/]*)(?:\s+(.*))?$/s;

/** Lists the built-in commands, and then the session's: those of its extensions, templates and skills. */
export async function helpFor(session: Session, drives: boolean): Promise<string> {
  if (!drives) return toTable(FOR_EVERYONE);
  const own = [...FOR_DRIVERS, ...FOR_EVERYONE];
  try {
    const commands = await session.commands();
    return toTable([...own, ...commands.map(({ name, description }): Row => [`/${name}`, description])]);
  } catch (error) {
    return `${toTable(own)}\nThe session's own commands could not be listed: ${oneLine(messageOf(error))}`;
  }
}

/** Resolves with the text to send. Rejects a command that the session lacks, which pi would pass to the model. */
export type PromptCheck = (text: string) => Promise<string>;

/** The checks finish in order, so that a prompt does not overtake a command that is still being looked up. */
export function promptCheckFor(session: Session): PromptCheck {
  let previous: Promise<unknown> = Promise.resolve();
  return (text) => {
    const checking = previous.then(() => checkedPrompt(session, text));
    previous = checking.catch(() => {});
    return checking;
  };
}

async function checkedPrompt(session: Session, text: string): Promise<string> {
  const [, name, rest] = COMMAND.exec(text) ?? [];
  if (name === undefined) return text;
  if (text === "/cancel") throw new Error("No question is open. To stop the run, use /abort.");
  if ([...FOR_DRIVERS, ...FOR_EVERYONE].some(([usage]) => usage === `/${name}`) && rest) {
    await assertKnown(session, name, `/${name} takes nothing after it.`);
  } else {
    await assertKnown(session, name, `There is no command /${name}. See /help, or put the text in quotes to send it.`);
  }
  // pi recognises a command only if a space follows its name.
  return rest ? `/${name} ${rest}` : text;
}

async function assertKnown(session: Session, name: string, refusal: string): Promise<void> {
  const commands = await session.commands();
  if (!commands.some((command) => command.name === name)) throw new Error(refusal);
}

function toTable(rows: Row[]): string {
  const width = Math.max(...rows.map(([usage]) => oneLine(usage).length));
  return rows.map(([usage, text]) => `  ${oneLine(usage).padEnd(width)}  ${oneLine(text)}`.trimEnd()).join("\n");
}
