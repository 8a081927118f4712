/** Suggestions for the word before the caret: a command after a leading slash, and a path after an at sign. */

import type { Session } from "../../index.ts";
import type { Action } from "../session/actions.tsx";
import { useLoad } from "../state/loading.ts";

const TYPING_MS = 60;
const MOST_COMMANDS = 50;

export interface Completion {
  label: string;
  hint?: string;
  /** Replaces the text from `start` up to the caret. */
  text: string;
  start: number;
}

export function useCompletions(before: string, session: Session | undefined, actions: Action[]): Completion[] {
  const command = /^\/(\S*)$/.exec(before)?.[1]?.toLowerCase();
  const mention = /(?<=^|\s)@(?:"([^"\n]*)|([^\s"]*))$/.exec(before.slice(-500));
  const path = mention ? (mention[1] ?? mention[2]) : undefined;

  const typingCommand = command !== undefined;
  const commands = useLoad(() => (typingCommand ? session?.commands() : undefined), [session, typingCommand]).value;
  const findPaths = async (): Promise<{ path: string; found: string[] } | undefined> =>
    path === undefined || !session ? undefined : { path, found: await session.files.complete(path) };
  const paths = useLoad(findPaths, [session, path], TYPING_MS).value;

  if (command !== undefined) {
    const own = actions.flatMap(({ slash, label }) => (slash ? { name: slash, description: label } : []));
    const fitting = [...own, ...(commands ?? [])].filter(({ name }) => name.toLowerCase().includes(command));
    // A name that is typed out is sent by Enter, not completed by it.
    if (fitting.some(({ name }) => name === command)) return [];
    fitting.sort((a, b) => a.name.toLowerCase().indexOf(command) - b.name.toLowerCase().indexOf(command));
    return fitting
      .slice(0, MOST_COMMANDS)
      .map(({ name, description }) => ({ label: `/${name}`, hint: description, text: `/${name} `, start: 0 }));
  }
  if (!mention || !paths) return [];
  const start = before.length - mention[0].length;
  // An answer to what was typed a moment ago serves until the next has come.
  const fitting = paths.found.filter(
    (found) => paths.path === path || found.toLowerCase().includes(path?.toLowerCase() ?? ""),
  );
  return fitting.map((found) => ({ label: found, text: mentionOf(found), start }));
}

/** A directory is left open, to go on into. */
function mentionOf(path: string): string {
  const quote = /\s/.test(path) ? '"' : "";
  return path.endsWith("/") ? `@${quote}${path}` : `@${quote}${path}${quote} `;
}
