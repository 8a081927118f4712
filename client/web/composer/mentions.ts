/** Finds the path that is being typed, and writes a chosen path as pi's editor does. */

const AFTER_AT_SIGN = /(?<=^|\s)@("[^"\n]*|[^\s"]*)$/;
const UNFINISHED_PATH = /^(?:"[^"\n]*|[^\s"]*)$/;
const SEARCHED_LENGTH = 500;

const CJK = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{scx=Bopomofo}]/u;
const SEPARATOR = /[\s，．：；！？（）［］｛｝“”‘’…—]/;

export interface Mention {
  /** Where it begins in the text, with its at sign and its quote. */
  start: number;
  path: string;
  quoted: boolean;
}

/** A directory that has just been chosen. Its at sign has gone, but suggestions go on inside it. */
export interface ChosenDirectory {
  start: number;
  /** The whole text up to the directory's last slash. */
  before: string;
}

/** What replaces a mention. */
export interface Insertion {
  text: string;
  /** Goes after the caret. */
  closing: string;
}

/** @param before The text before the caret. */
export function mentionIn(before: string, directory: ChosenDirectory | undefined): Mention | undefined {
  if (directory && isInside(directory, before)) return toMention(directory.start, before.slice(directory.start));
  const [whole, typed = ""] = AFTER_AT_SIGN.exec(before.slice(-SEARCHED_LENGTH)) ?? [];
  return whole === undefined ? undefined : toMention(before.length - whole.length, typed);
}

export function isInside(directory: ChosenDirectory, before: string): boolean {
  return before.startsWith(directory.before) && UNFINISHED_PATH.test(before.slice(directory.start));
}

/**
 * The at sign is left out, since pi's file tools would take it as part of the name. After a directory the caret stays
 * inside the quotes, so that the person can go on typing a path in it.
 */
export function insertionOf(path: string, { quoted }: Mention): Insertion {
  // At the start of a prompt, `!name` would be run as a shell command.
  const safe = path.startsWith("!") ? `./${path}` : path;
  const quote = quoted || [...safe].some(separatesWords) ? '"' : "";
  if (path.endsWith("/")) return { text: `${quote}${safe}`, closing: quote };
  return { text: `${quote}${safe}${quote} `, closing: "" };
}

function toMention(start: number, typed: string): Mention {
  const quoted = typed.startsWith('"');
  const path = quoted ? typed.slice(1) : typed;
  return { start, quoted, path: path.replace(/^\.\/!/, "!") };
}

function separatesWords(character: string): boolean {
  return SEPARATOR.test(character) || (CJK.test(character) && /\p{Punctuation}/u.test(character));
}
