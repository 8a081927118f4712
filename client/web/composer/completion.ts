/** Suggestions for the word before the caret: a command after a leading slash, and a path after an at sign. */

import type { Session } from "../../index.ts";
import type { Action } from "../state/actions.ts";
import { usePier } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { baseName } from "../util/format.ts";
import { type ChosenDirectory, insertionOf, mentionIn } from "./mentions.ts";

const TYPING_MS = 60;
const MOST_COMMANDS = 50;
const SURE_LETTERS = 3;

export interface Completion {
  label: string;
  hint?: string;
  /** Replaces the text from `start` up to the caret. */
  text: string;
  start: number;
  /** Goes after the caret. */
  closing?: string;
  /** The text has its own closing quote, which replaces one that follows the caret. */
  replacesQuote?: boolean;
  isDirectory?: boolean;
  /** What was typed may be an ordinary word and not a path. */
  doubtful?: boolean;
}

export function useCompletions(
  before: string,
  directory: ChosenDirectory | undefined,
  session: Session | undefined,
  actions: Action[],
): Completion[] {
  const command = /^\/(\S*)$/.exec(before)?.[1]?.toLowerCase();
  const mention = mentionIn(before, directory);
  const path = mention?.path;

  const { directAccess } = usePier();
  const typingCommand = command !== undefined;
  const commands = useLoad(() => (typingCommand ? session?.commands() : undefined), [session, typingCommand]).value;
  const findPaths = async (): Promise<{ path: string; found: string[] } | undefined> =>
    path === undefined || !session || session.snapshot.hold || !directAccess
      ? undefined
      : { path, found: await session.files.complete(path) };
  const paths = useLoad(findPaths, [session, path], TYPING_MS).value;

  if (command !== undefined) {
    const own = actions.flatMap(({ slash, label }) => (slash ? { name: slash, description: label } : []));
    const fitting = [...own, ...(commands ?? [])].filter(({ name }) => name.toLowerCase().includes(command));
    // Once a name is typed in full, suggest nothing, so that Enter sends the command instead of completing it.
    if (fitting.some(({ name }) => name === command)) return [];
    fitting.sort((a, b) => a.name.toLowerCase().indexOf(command) - b.name.toLowerCase().indexOf(command));
    return fitting
      .slice(0, MOST_COMMANDS)
      .map(({ name, description }) => ({ label: `/${name}`, hint: description, text: `/${name} `, start: 0 }));
  }
  if (!mention || !paths) return [];
  // Until the server answers for the current text, filter its answer for the previous text.
  const fitting = paths.found.filter(
    (found) => paths.path === path || found.toLowerCase().includes(path?.toLowerCase() ?? ""),
  );
  return fitting.map((found) => ({
    label: found,
    ...insertionOf(found, mention),
    start: mention.start,
    replacesQuote: mention.quoted,
    isDirectory: found.endsWith("/"),
    doubtful: !isMeant(found, path ?? ""),
  }));
}

/**
 * Whether the person probably means this path. In "please email @me" they mean no file, though README.md has those
 * letters and menu.ts starts with them.
 */
function isMeant(path: string, typed: string): boolean {
  if (/[./]./.test(typed) || typed.endsWith("/")) return true;
  const starts = (name: string): boolean => name.toLowerCase().startsWith(typed.toLowerCase());
  return typed.length >= SURE_LETTERS && (starts(path) || starts(baseName(path)));
}
